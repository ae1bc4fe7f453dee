"""How a panel's fields look: overrides, value mappings and transformations, in few words."""

from grafana_foundation_sdk.models import dashboard as model

CONCENTRATION = "con\N{GREEK SMALL LETTER MU}gm3"  # Grafana's name for µg/m³
GOOD, DOUBTFUL, BAD, NEUTRAL = "green", "orange", "red", "#8e8e8e"

Property = model.DynamicConfigValue
Mapping = model.ValueMap | model.RangeMap | model.SpecialValueMap


def standard(**options: object) -> list[Property]:
    """Override options that every panel has, by Grafana's names."""
    return [Property(name, value) for name, value in options.items()]


def custom(**options: object) -> list[Property]:
    """Override options of one kind of panel, by Grafana's names."""
    return [Property(f"custom.{name}", value) for name, value in options.items()]


def coloured(colour: str) -> list[Property]:
    return standard(color=model.FieldColor(model.FieldColorModeId.FIXED, colour))


def labelled_cells(*mappings: Mapping) -> list[Property]:
    """A table's column whose cells take the text and colour of these mappings."""
    return [
        *standard(mappings=list(mappings)),
        *coloured("transparent"),
        *custom(cellOptions={"type": "color-background", "mode": "basic"}),
    ]


def values(labels: dict[str, tuple[str, str]]) -> model.ValueMap:
    """Give each value a text and a colour."""
    return model.ValueMap({value: model.ValueMappingResult(*label) for value, label in labels.items()})


def between(low: float | None, high: float | None, text: str, colour: str) -> model.RangeMap:
    """Both ends count. Of several ranges that hold a value, the first applies."""
    return model.RangeMap(model.DashboardRangeMapOptions(low, high, model.ValueMappingResult(text, colour)))


def missing(text: str, colour: str) -> model.SpecialValueMap:
    result = model.ValueMappingResult(text, colour)
    return model.SpecialValueMap(model.DashboardSpecialValueMapOptions(model.SpecialValueMatch.NULL, result))


def only_columns(*names: str, **renamed: str) -> model.DataTransformerConfig:
    """Keep these columns, in this order."""
    options = {
        "includeByName": dict.fromkeys(names, True),
        "indexByName": {name: place for place, name in enumerate(names)},
        "renameByName": renamed,
    }
    return model.DataTransformerConfig("organize", options=options)


def shares_of_row(label: str) -> list[model.DataTransformerConfig]:
    """Divide each number by the sum of its row. Stacking by percent would leave negative ones out of that.

    The column `label` names the rows. The name of each other column must be one word.
    """
    total = {"mode": "reduceRow", "reduce": {"reducer": "sum"}, "alias": "Total"}
    division = {
        "left": {"matcher": {"id": "byType", "options": "number"}},
        "operator": "/",
        "right": {"matcher": {"id": "byName", "options": "Total"}},
    }
    steps: list[tuple[str, object]] = [
        ("calculateField", total),
        ("calculateField", {"mode": "binary", "binary": division}),
        ("filterFieldsByName", {"exclude": {"pattern": rf"/^(?!{label}$)(\w+|Total . Total)$/"}}),
        ("renameByRegex", {"regex": "(.*) / Total", "renamePattern": "$1"}),
    ]
    return [model.DataTransformerConfig(name, options=options) for name, options in steps]


def joined_on(column: str, mode: str) -> model.DataTransformerConfig:
    return model.DataTransformerConfig("joinByField", options={"byField": column, "mode": mode})
