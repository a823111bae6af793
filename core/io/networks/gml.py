"""A lenient GML parser, because programs do not follow the format's grammar.

networkx refuses Gephi's unquoted ids, graph-tool's `_pos`, igraph's `NaN` and any repeated edge.
"""

import html
import re

from ...errors import InputError
from ..input_files import TextFile
from .graph_builder import MAX_DEPTH, MAX_ITEMS, GraphBuilder, check_item_count, use_attribute_as_ids
from .raw_graph import NetworkReadOptions, RawGraph

_STRING = r'"(?P<{}>(?:[^"]++|"(?![\s\]]|\Z))*+)"'  # a quotation mark ends it only before whitespace or `]`
_TOKEN = re.compile(
    rf"""\s*+(?:
      (?P<close>\])
    | \#.*
    | (?P<key>[^\s\[\]"]++)(?:
          \s*+(?P<open>\[)
        | \s*+{_STRING.format("string")}
        | [ \t]++(?P<word>[^\W\d]++)[ \t]++{_STRING.format("after_word")}(?=[ \t]*$)  # a key of two words
        | [ \t]++(?P<bare>[^\s\[\]"]++)(?P<rest>(?:[ \t]++[^\s\[\]"]++){{1,20}}+[ \t]*$)?
      )?
    | {_STRING.format("stray")}
    | (?P<unkeyed>\[)
    | (?P<unclosed>")
    | \Z)""",
    re.VERBOSE | re.MULTILINE,
)
# Words after an unquoted value are part of it, unless they are further key-value pairs.
_MORE_KEYS = re.compile(r"\s(id|label|source|target)\s|^(\s+[^\W\d]\w*\s+[-+.\deE]+)+\s*$|^\s+#")
_INTEGER_KEYS = ("id", "source", "target", "directed")
_SIGNED_INTEGER = re.compile(r"\+(\d+)")  # in GML, +1 and 1 are the same integer
_ENTITY = re.compile(r"&#?\w{1,10};")


def read_gml(file: TextFile, options: NetworkReadOptions) -> RawGraph:
    """Parse the one graph in the GML `file`."""
    with file.open_text() as content:
        text = content.read()
    if text.count("[") > MAX_ITEMS:
        check_item_count(file.path, re.subn(r"(?:node|edge)\s*\[", "", text, count=MAX_ITEMS + 1)[1])
    builder, graphs = GraphBuilder(file.path, options), list[dict[str, str]]()
    open_lists: list[tuple[str, int, dict[str, str]]] = [("", 0, {})]  # the stack: key, line and key-value pairs
    position = line_count_position = 0
    line = 1
    while position < len(text):
        token = _TOKEN.match(text, position)
        assert token
        position, kind = token.end(), token.lastgroup
        if kind == "rest" and _MORE_KEYS.search(token["rest"]):
            position, kind = token.end("bare"), "bare"
        if kind in ("bare", "string", "rest", "after_word"):
            key = f"{token['key']} {token['word']}" if kind == "after_word" else token["key"]
            value = token["bare"] + token["rest"].rstrip() if kind == "rest" else token[kind]
            if kind == "bare" and key in _INTEGER_KEYS and (integer := _SIGNED_INTEGER.fullmatch(value)):
                value = integer[1]
            if len(open_lists) < 4:
                open_lists[-1][2][key] = _ENTITY.sub(_decode_entity, value) if "&" in value else value
        elif kind in ("open", "unkeyed", "unclosed"):
            start = token.start("key" if kind == "open" else kind)
            line += text.count("\n", line_count_position, start)
            line_count_position = start
            if kind == "unclosed" or len(open_lists) > MAX_DEPTH:
                cause = "a quotation mark is never closed" if kind == "unclosed" else "its lists are nested too deeply"
                raise builder.build_error(line, f"this cannot be read as GML: {cause}.")
            open_lists.append(((token["key"] or "").lower(), line, {}))
        elif kind == "close" and len(open_lists) > 1:
            key, start, pairs = open_lists.pop()
            if key == "graph" and len(open_lists) == 1:
                graphs.append(pairs)
            elif key in ("node", "edge") and (len(open_lists) != 2 or graphs):
                if len(open_lists) == 1 or graphs:
                    raise builder.build_error(start, f"the {key} is outside the file's first graph. Save one graph.")
            elif key == "node":
                builder.add_node(start, pairs.pop("id", None), pairs)
            elif key == "edge":
                mutual = pairs.pop("directed") == "0" if "directed" in pairs else None
                builder.add_edge(start, pairs.pop("source", None), pairs.pop("target", None), pairs, mutual)
    if len(open_lists) > 1:
        raise builder.build_error(
            open_lists[-1][1], "this cannot be read as GML: the list that starts here is never closed."
        )
    if not graphs:
        raise InputError(f"{file.path} cannot be read as GML: it has no 'graph ['.")
    # In GML the id only links edges to nodes, and the label is the node's name.
    return use_attribute_as_ids(builder.build("GML", graphs[0].get("directed", "0") == "0"), "label", "name")


def _decode_entity(entity: re.Match[str]) -> str:
    return html.unescape(entity[0])
