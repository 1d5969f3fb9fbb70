"""The names of the months in some other languages than English."""

from functools import lru_cache

#: In German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTHS = (
    "januar janner janvier enero gennaio janeiro januari",
    "februar fevrier febrero febbraio fevereiro februari",
    "marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "mai mayo maggio maio mei",
    "juni juin junio giugno junho",
    "juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "dezember decembre diciembre dicembre dezembro december",
)


@lru_cache(maxsize=256)
def foreign_month(word: str) -> int | None:
    """The number of the one month whose name begins with this word, of three letters or more."""
    months = [
        number
        for number, names in enumerate(_MONTHS, 1)
        if any(name.startswith(word) for name in names.split())
    ]
    return months[0] if len(word) >= 3 and len(months) == 1 else None
