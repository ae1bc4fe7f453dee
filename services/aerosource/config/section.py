"""What all sections of the settings file have in common."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator

from aerosource.errors import nearest


class Section(BaseModel):
    """A table of the settings file. It is strictly typed, and an unknown key is an error with a hint."""

    model_config = ConfigDict(frozen=True, strict=True, hide_input_in_errors=True)
    place: ClassVar[str] = ""  # where in the file its keys belong

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(cls._explain_unknown(key))
        return given

    @classmethod
    def _explain_unknown(cls, key: str) -> str:
        for section in Section.__subclasses__():
            if key in section.model_fields and section.place:
                return f"unknown key '{key}' here; it belongs under {section.place}"
        return f"unknown key '{key}'; {nearest(key, cls.model_fields)}"
