"""What a publisher's flags mean, in a column of their own or as a mark after a value."""

import re
from dataclasses import dataclass, field

from vsray.network import units
from vsray.network.readings import MODELLED, Reason
from vsray.network.variables import folded

MEANINGS = {"ok": Reason.NONE, "suspect": Reason.PUBLISHER_DOUBT, "invalid": Reason.PUBLISHER}
MEANINGS |= {reason.label: reason for reason in MODELLED}


def _table(ok: str = "", invalid: str = "", suspect: str = "") -> dict[str, Reason]:
    groups = {"ok": ok, "invalid": invalid, "suspect": suspect}
    return {word: MEANINGS[meaning] for meaning, text in groups.items() for word in text.split()}


# Words that mean the same under any heading, folded.
_WORDS = MEANINGS | _table(
    ok="v valid good gooddata measured normal pass passed verified validated ratified provisional "
    "provisionallyverified notverified unverified preliminary final active online approved "
    "noerror valido valida validado valide gultig correcto bereinigt provisorisch",
    invalid="bad baddata error fail failed failure fault faulty notvalid rejected void missing "
    "missingvalue calibration maintenance offline outofservice invalido novalido invalide "
    "nonvalide ungultig fehler ausfall",
    suspect="doubtful questionable suspicious estimated",
)
_YES = "1 y yes true t si oui ja j"
_NO = "0 n no false f non nein"
# What short codes mean depends on what the heading asks.
_CODES = {
    "flag": _table(ok="0"),
    "validity": _table(ok=_YES, invalid=f"{_NO} i nv"),
    "fault": _table(ok=f"{_NO} none", invalid=_YES),
    "status": _table(ok="0 1"),
}
_HEADINGS = {
    "flag": "flag flags qcflag qccode qualityflag qc qf",
    "validity": "validity valid isvalid validation validez valido validacion validacio validite "
    "valide gultig gueltig gultigkeit validita",
    "fault": "error invalid isinvalid fault faulty fehler",
    "status": "status quality dataquality qualitycode statuscode estado estat statut stato",
}
_KINDS = {name: kind for kind, names in _HEADINGS.items() for name in names.split()}
_ANY_HEADING = "|".join(sorted(_KINDS, key=len, reverse=True))


def is_heading(heading: str) -> bool:
    return folded(re.sub(r"[._ ]?\d+$", "", heading)) in _KINDS  # pandas numbers its repeats


def subject(heading: str) -> str | None:
    """Return the folded name that a heading such as `no2_flag` or `K_KFZ` is the flag of."""
    if letter := re.fullmatch(r"(?i)[kq]_(.+)|(.+)_q", heading):
        return folded(letter[1] or letter[2])
    match = re.fullmatch(rf"(?:{_ANY_HEADING})(.+)|(.+?)(?:{_ANY_HEADING})", folded(heading))
    return match and (match[1] or match[2])


def kind_of(heading: str, sample: list[str]) -> str:
    """Return what a column of flags asks: its `flag`, `validity`, `fault` or `status`."""
    if {"V", "N"} <= set(sample) or {"V", "I"} <= set(sample) or re.fullmatch(r"[Vv]\d+", heading):
        return "validity"
    word = re.search(rf"({_ANY_HEADING})\d*$|^({_ANY_HEADING})", folded(heading))
    return _KINDS[word[1] or word[2]] if word else "status"


def with_unit(text: str) -> tuple[str, str]:
    """Split a cell such as `V ugm-3 (FIDAS)` into its flag and its unit, which may be nothing."""
    flag, _, rest = text.partition(" ")
    for unit in (rest, re.sub(r"\s+\(.*\)$", "", rest)):
        if unit and units.parse(unit):
            return flag, unit
    return text, ""


def meaning_of(words: str) -> Reason | None:
    """Return what a flag that is spelled out means, such as `Not valid`."""
    if (whole := _WORDS.get(folded(words))) is not None:
        return whole
    parts = [folded(word) for word in re.split(r"[\W_]+", words)]
    reasons = [_WORDS[part] for part in parts if part in _WORDS and len(part) > 1]
    if "notvalid" in "".join(parts) and "validat" not in "".join(parts):
        return Reason.PUBLISHER
    is_negated = not {"no", "not", "non", "sin", "kein"}.isdisjoint(parts)
    return None if is_negated else max(reasons, default=None)


@dataclass(frozen=True)
class Legend:
    """The meanings of one table's flags."""

    given: dict[str, Reason] = field(default_factory=dict)
    """Those that the options, the format or the preamble give. `other` stands for the rest."""

    def reason(self, flag: str, kind: str) -> Reason | None:
        """Return a flag's reason, or None if its meaning is not known."""
        for key in (flag, flag.upper(), flag.lower(), "other"):
            if key in self.given:
                return self.given[key]
        if flag in ("", "-") or flag.casefold() in ("na", "nan", "null"):
            return Reason.NONE
        if kind in ("validity", "status") and re.fullmatch(r"-\d+", flag):
            return Reason.PUBLISHER
        return _CODES.get(kind, {}).get(folded(flag), meaning_of(flag))
