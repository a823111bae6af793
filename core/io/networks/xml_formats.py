"""GraphML and GEXF, in any namespace, through expat.

networkx's readers refuse most namespaces and types, mixed directions and nested graphs, and lose some defaults.
"""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from ...errors import InputError
from ..input_files import TextFile
from .graph_builder import MAX_DEPTH, GraphBuilder, check_item_count, use_attribute_as_ids
from .raw_graph import NetworkReadOptions, RawGraph

_BOOLEAN_DIGITS = {"1": "true", "0": "false"}


@dataclass
class _Element:
    """A node or edge element whose end tag has not been parsed yet."""

    kind: str
    line: int
    xml_attributes: dict[str, str]  # in its start tag
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass
class _Key:
    name: str
    scope: str
    is_boolean: bool


def read_xml(file: TextFile, options: NetworkReadOptions) -> RawGraph:
    """Parse the one graph in the GraphML or GEXF `file`."""
    with file.open_binary() as stream:
        content = stream.read()
    check_item_count(file.path, content.count(b"<edge ") + content.count(b"<node "))
    reader = _XmlReader(GraphBuilder(file.path, options), options.is_legacy)
    try:
        reader.parser.Parse(content.lstrip() if content[:1].isspace() else content, True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two for an encoding that expat lacks
        if isinstance(error, InputError):
            raise
        raise InputError(f"{file.path} cannot be read as XML: {error}.") from None
    return reader.build_graph()


class _XmlReader:
    def __init__(self, builder: GraphBuilder, inherits_direction: bool) -> None:
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._handle_start_tag, self._handle_end_tag
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._reject_declaration
        self._builder, self._root, self._graph_count, self._mutual = builder, "", 0, True
        self._inherits_direction = inherits_direction  # format 2 ignored the `edgedefault` of a nested graph
        self._nested_mutual: list[bool | None] = []  # for each open nested graph; None if the top-level graph decides
        self._tags: list[str] = []
        self._open_elements: list[_Element] = []
        self._keys: dict[tuple[str, str], _Key] = {}  # by scope and id
        self._defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
        self._container_ids: set[str] = set()
        self._scope = "node"  # of GEXF's attributes, as they are being declared
        self._key: _Key | None = None  # whose value or default is being read
        self._text: list[str] = []
        self._value_depth = 0  # the depth of the open value element, inside which tags are not nodes or edges

    def build_graph(self) -> RawGraph:
        format_name = "GEXF" if self._root == "gexf" else "GraphML"
        raw = self._builder.build(
            format_name, self._mutual, self._defaults["node"], self._defaults["edge"], self._container_ids
        )
        # By igraph, yEd or graph-tool
        has_generated_ids = format_name == "GraphML" and raw.ids.str.contains(r"^(n\d+(::)?)+$").all()
        return use_attribute_as_ids(raw, "name", "label") if has_generated_ids else raw

    def _reject_declaration(self, *_: object) -> None:
        raise InputError(
            f"{self._builder.path} declares XML entities, which can expand without limit. Remove its <!DOCTYPE>."
        )

    def _handle_start_tag(self, tag: str, xml_attributes: dict[str, str]) -> None:
        self._tags.append(tag := tag.rpartition(":")[2])
        line = self.parser.CurrentLineNumber
        if len(self._tags) > MAX_DEPTH:
            raise self._builder.build_error(line, "this cannot be read as XML: its elements are nested too deeply.")
        if not self._root:
            self._root = tag
            if tag not in ("graphml", "gexf"):
                raise InputError(
                    f"{self._builder.path} is XML, but neither GraphML nor GEXF: it starts with <{tag[:60]}>."
                )
        elif self._value_depth:
            self._handle_tag_in_value(tag, xml_attributes)
        elif tag in ("node", "edge"):
            if self._open_elements and self._open_elements[-1].kind == "node":
                self._container_ids.add(self._open_elements[-1].xml_attributes.get("id", ""))
            self._open_elements.append(_Element(tag, line, xml_attributes))
        elif tag == "data":
            self._key = self._get_key(xml_attributes.get("key", "")) if self._tags[-2] in ("node", "edge") else None
            self._start_value()
        elif tag == "attvalue" and self._open_elements:
            self._set_attribute(
                self._get_key(xml_attributes.get("for", xml_attributes.get("id", ""))), xml_attributes.get("value", "")
            )
        elif tag == "default":
            self._start_value()
        elif tag == "attributes":
            self._scope = xml_attributes.get("class", "node")
        elif tag in ("key", "attribute"):
            scope = xml_attributes.get("for", "all") if tag == "key" else self._scope
            key_id = xml_attributes.get("id", "")
            name = (
                ""
                if "yfiles.type" in xml_attributes
                else xml_attributes.get("attr.name", xml_attributes.get("title", key_id))
            )
            self._key = _Key(name, scope, xml_attributes.get("attr.type", xml_attributes.get("type")) == "boolean")
            self._keys[scope, key_id] = self._key
        elif tag == "graph" and not self._open_elements:
            if self._graph_count:
                raise self._builder.build_error(line, "a second graph starts here. Save one graph.")
            self._graph_count += 1
            self._mutual = xml_attributes.get("edgedefault", xml_attributes.get("defaultedgetype")) != "directed"
        elif tag == "graph":
            default = None if self._inherits_direction else xml_attributes.get("edgedefault")
            self._nested_mutual.append(self._get_default_mutual() if default is None else default != "directed")
        elif tag == "hyperedge":
            raise self._builder.build_error(
                line, "a hyperedge joins any number of nodes. Save it as edges between pairs."
            )

    def _handle_tag_in_value(self, tag: str, xml_attributes: dict[str, str]) -> None:
        """Extract a node's label and colour from yEd's graphics elements."""
        if self._open_elements and tag == "NodeLabel":
            self._text.clear()
        elif self._open_elements and tag == "Fill" and "color" in xml_attributes:
            self._open_elements[-1].attributes.setdefault("fill", xml_attributes["color"])

    def _start_value(self) -> None:
        self._value_depth = len(self._tags)
        self._text.clear()
        self.parser.CharacterDataHandler = self._text.append

    def _get_key(self, key_id: str) -> _Key:
        kind = self._open_elements[-1].kind
        return self._keys.get((kind, key_id)) or self._keys.get(("all", key_id)) or _Key(key_id, kind, False)

    def _set_attribute(self, key: _Key, value: str) -> None:
        value = _normalize_value(key, value)
        previous = self._open_elements[-1].attributes.setdefault(key.name, value)
        if previous != value and len(previous) < 200:  # a dynamic attribute has no single value
            self._open_elements[-1].attributes[key.name] = f"{previous} / {value}"

    def _handle_end_tag(self, _: str) -> None:
        tag = self._tags.pop()
        if len(self._tags) >= self._value_depth > 0:
            if tag == "NodeLabel" and self._open_elements and (label := "".join(self._text).strip()):
                self._open_elements[-1].attributes.setdefault("label", label)
        elif self._value_depth:
            self._value_depth, self.parser.CharacterDataHandler = 0, None
            key, text = self._key, "".join(self._text)
            if key and key.name and tag == "data":
                self._set_attribute(key, text)
            elif key and key.name and self._tags[-1] in ("key", "attribute"):
                for scope in self._defaults.keys() if key.scope == "all" else self._defaults.keys() & {key.scope}:
                    self._defaults[scope][key.name] = _normalize_value(key, text)
        elif tag in ("node", "edge"):
            self._add_element(self._open_elements.pop())
        elif tag == "graph" and self._open_elements:
            self._nested_mutual.pop()

    def _get_default_mutual(self) -> bool | None:
        """Return whether the innermost nested graph is undirected, or None if the top-level graph decides."""
        return self._nested_mutual[-1] if self._nested_mutual else None

    def _add_element(self, item: _Element) -> None:
        xml_attributes, attributes = item.xml_attributes, item.attributes
        if self._root == "gexf":
            attributes = {
                name: xml_attributes[name] for name in ("label", "weight") if name in xml_attributes
            } | attributes
            if item.kind == "edge" and "weight" in attributes:  # Gephi leaves out a weight of 1
                self._defaults["edge"].setdefault("weight", "1")
        if item.kind == "node":
            self._builder.add_node(item.line, xml_attributes.get("id"), attributes)
            return
        kind = xml_attributes.get("type" if self._root == "gexf" else "directed")
        mutual = self._get_default_mutual() if kind is None else not re.fullmatch("directed|true|1", kind.lower())
        self._builder.add_edge(
            item.line, xml_attributes.get("source"), xml_attributes.get("target"), attributes, mutual
        )


def _normalize_value(key: _Key, value: str) -> str:
    return _BOOLEAN_DIGITS.get(value.strip(), value.lower()) if key.is_boolean else value
