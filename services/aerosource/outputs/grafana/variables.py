"""The choices at the top of a dashboard. Each is named for the tag that it selects.

A query can have no options, as at a new station. Grafana then puts the empty choice, or All, in the address.
After a reload it holds on to any choice in the address that is not the dashboard's saved one, valid or not.
So the saved choice is always the one that stands for no options, and Grafana then takes the first option.
"""

from grafana_foundation_sdk.builders.dashboard import CustomVariable, DatasourceVariable, QueryVariable
from grafana_foundation_sdk.models.dashboard import (
    VariableHide,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from aerosource.config import UNEXPLAINED
from aerosource.outputs.grafana.queries import DATASOURCE, chosen
from aerosource.station.state.records import MODELS


def datasource(preferred: str) -> DatasourceVariable:
    """Grafana takes the InfluxDB data source of this name or uid, or else its first."""
    return (
        DatasourceVariable("datasource")
        .label("Data source")
        .type("influxdb")
        .current(VariableOption(text=preferred, value=preferred))
        .allow_custom_value(False)
    )


def _from_query(name: str, query: str) -> QueryVariable:
    return (
        QueryVariable(name)
        .datasource(DATASOURCE)
        .query(query)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)  # and so at each refresh of an open page
        .allow_custom_value(False)
    )


def tag(name: str, measurement: str, *within: str) -> QueryVariable:
    where = f" WHERE {chosen(*within)}" if within else ""
    return (
        _from_query(name, f'SHOW TAG VALUES FROM "{measurement}" WITH KEY = "{name}"{where}')
        .label(name.capitalize())
        .sort(VariableSort.ALPHABETICAL_CASE_INSENSITIVE_ASC)
    )


def station() -> QueryVariable:
    """From `instrument`, which a station has before its first library."""
    return tag("station", "instrument")


def model() -> CustomVariable:
    """It opens with the first, the PMF."""
    return CustomVariable("model").label("Model").values(",".join(MODELS)).allow_custom_value(False)


def sources(measurement: str) -> QueryVariable:
    return _all_of(tag("source", measurement, "station", "model"))


def categories() -> QueryVariable:
    where = f"{chosen('model')} AND \"category\" != '{UNEXPLAINED}'"
    query = f'SHOW TAG VALUES FROM "category" WITH KEY = "category" WHERE {where}'
    return _all_of(tag("category", "category").query(query))


def _all_of(variable: QueryVariable) -> QueryVariable:
    return variable.multi(True).include_all(True).current(VariableOption(text=["All"], value=["$__all"]))


def mass_name() -> QueryVariable:
    query = f'SELECT last("mass_name") FROM "hour" WHERE {chosen("station", "model")}'
    variable = _from_query("mass_name", query).hide(VariableHide.HIDE_VARIABLE)
    # A value in a bookmark would outrank the query's.
    variable.build().skip_url_sync = True
    return variable
