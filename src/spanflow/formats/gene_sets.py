"""Gene sets in GMT files, and the download of WikiPathways'."""

import csv
import gzip
import re
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

from spanflow.errors import InputError
from spanflow.formats.output import write_text


def read_gmt(path: Path) -> dict[str, set[str]]:
    """Each line has a name, a description and gene symbols, between tabs. Symbols come back in capitals."""
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror}).", "Correct `pathways.gmt`.") from error
    sets: dict[str, set[str]] = {}
    for number, line in enumerate(lines, 1):
        fields = [field.strip() for field in line.split("\t")]
        if len(fields) < 3 and any(fields):
            remedy = "Give a name, a description and the genes, with tabs between them."
            raise InputError(path, "is not a GMT file.", remedy, f"line {number}")
        if any(fields):
            name = f"{fields[0]} ({fields[1]})" if fields[0] in sets else fields[0]
            sets[name] = {gene.upper() for gene in fields[2:] if gene}
    if all(re.fullmatch(r"(ENS[A-Z]+)?[\d.]+", gene) for genes in sets.values() for gene in genes):
        raise InputError(path, "lists no gene symbols.", "Use a GMT file of symbols, not of gene numbers.")
    return sets


def _fetch(url: str) -> bytes:
    try:
        with urlopen(url, timeout=120) as response:
            return bytes(response.read())
    except (OSError, ValueError) as error:
        raise InputError(
            url, f"cannot be downloaded ({error}).", "Try again, or give a file in `pathways.gmt`."
        ) from error


def download_wikipathways(folder_url: str, gene_info_url: str, path: Path) -> None:
    """WikiPathways lists NCBI's gene numbers, which are written as symbols here."""
    folder_url = folder_url.rstrip("/") + "/"
    release = re.search(r"wikipathways-\d{8}-gmt-Homo_sapiens\.gmt", _fetch(folder_url).decode())
    if not release:
        raise InputError(folder_url, "lists no human GMT file.", "Correct `pathways.wikipathways_url`.")
    genes = csv.DictReader(
        gzip.decompress(_fetch(gene_info_url)).decode().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE
    )
    symbols = {gene["GeneID"]: gene["Symbol"] for gene in genes}
    lines = []
    for line in filter(None, _fetch(urljoin(folder_url, release[0])).decode().splitlines()):
        title, _, *numbers = line.split("\t")
        name, version, identifier, _ = title.rsplit("%", 3)
        lines.append(
            "\t".join([name, f"{identifier} {version}", *(symbols.get(number, "") for number in numbers)])
        )
    write_text("\n".join(lines) + "\n", path)
