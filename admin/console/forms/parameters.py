"""The controls for a job's parameters, made from their JSON Schema."""

from dataclasses import replace

from ....config.keys import UNSET
from ....scheduler.rules.json_text import holds_decimals
from ...schemas import Schema, alternatives, plain, properties, type_name
from ...wording import as_text
from .fields import YES_OR_NO, Field, Layers


def parameter_sections(schema: Schema, layers: Layers, *, edits: bool) -> dict[str, list[Field]]:
    """By heading. A parameter that is set but not in the schema is there too, so that it can be cleared."""
    declared = properties(schema)
    named = (key.removeprefix("params.") for key in layers.beneath | layers.given if key.startswith("params."))
    sections: dict[str, list[Field]] = {"Parameters": []}
    for name in dict.fromkeys([*declared, *named]):
        key, each = f"params.{name}", plain(declared.get(name, {"section": "Not declared by the job"}), schema)
        kind = "text" if each.get("type") == "string" else "json"
        field = Field(
            key,
            name,
            "exact" if holds_decimals(each, schema.get("$defs", {})) else kind,
            placeholder="secret:NAME" if each.get("format") == "secret" else "",
            help=" ".join(filter(None, (each.get("description"), _type_hint(each)))),
            tag="required" if name in schema.get("required", ()) and key not in layers.beneath else "",
            multiline=each.get("type") in ("array", "object"),
        )
        field = replace(field, blank=_no_value(declared.get(name, {}), field.kind, edits))
        choices = YES_OR_NO if each.get("type") == "boolean" else [(one, as_text(one)) for one in each.get("enum", ())]
        sections.setdefault(str(each.get("section", "Parameters")), []).append(layers.fill(field, choices))
    return {heading: fields for heading, fields in sections.items() if fields}


def _no_value(declared: Schema, kind: str, edits: bool) -> str | None:
    """How to ask for none. In an edit, null would only drop the edit, but the scheduler reads that word as null."""
    nullable = any(isinstance(form, dict) and form.get("type") == "null" for form in alternatives(declared))
    if not edits:
        return "null" if nullable else None
    if nullable and declared.get("default", True) is not None:
        return None if kind == "text" else '"null"'
    return None if kind == "text" and not nullable else UNSET


def _type_hint(schema: Schema) -> str:
    name = type_name(schema).replace("number or string", "decimal")
    if name in ("string", "boolean", "secret", "any") or "enum" in schema:
        return ""
    return f"({name}, as JSON)" if schema.get("type") in ("array", "object") else f"({name})"
