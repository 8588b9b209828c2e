"""The works that this project draws on. Both the short forms and the BibTeX come from here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from rhm_theory.support.inputs import one_of


@dataclass(frozen=True)
class Work:
    """`authors` are "Family, Given", and `details` are further BibTeX fields."""

    key: str
    kind: str
    authors: tuple[str, ...]
    title: str
    year: int
    arxiv: str | None = None
    details: Mapping[str, str] = field(default_factory=dict, hash=False)

    def short(self) -> str:
        *first, last = (name.partition(",")[0] for name in self.authors)
        parts = [f"{', '.join(first)} and {last}" if first else last]
        if "journal" in self.details:
            parts.append("{journal} {volume}, {pages} ({0})".format(self.year, **self.details))
        parts.append(f"arXiv:{self.arxiv}" if self.arxiv else self.title)
        return ", ".join(parts).replace("--", "–")

    def bibtex(self) -> str:
        names = " and ".join(name if "," in name else f"{{{name}}}" for name in self.authors)
        entries = {
            "editor" if self.kind == "book" else "author": names,
            "title": f"{{{self.title}}}",
            **self.details,
            "year": self.year,
            **({"eprint": self.arxiv, "archivePrefix": "arXiv"} if self.arxiv else {}),
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in entries.items())
        return f"@{self.kind}{{{self.key},\n{lines}}}\n"


_CAGNETTA, _FAVERO, _WYART = "Cagnetta, Francesco", "Favero, Alessandro", "Wyart, Matthieu"
_NEURIPS = {"booktitle": "Advances in Neural Information Processing Systems"}


def _icml(meeting: str, volume: str, pages: str) -> dict[str, str]:
    return {
        "booktitle": f"Proceedings of the {meeting} International Conference on Machine Learning",
        "series": "Proceedings of Machine Learning Research",
        "volume": volume,
        "pages": pages,
    }


_WORKS = (
    Work(
        "cagnetta2024random",
        "article",
        (_CAGNETTA, "Petrini, Leonardo", "Tomasini, Umberto M.", _FAVERO, _WYART),
        "How Deep Neural Networks Learn Compositional Data: The Random Hierarchy Model",
        2024,
        "2307.02129",
        {
            "journal": "Phys. Rev. X",
            "volume": "14",
            "pages": "031001",
            "doi": "10.1103/PhysRevX.14.031001",
        },
    ),
    Work(
        "cagnetta2024language",
        "inproceedings",
        (_CAGNETTA, _WYART),
        "Towards a theory of how the structure of language is acquired by deep neural networks",
        2024,
        "2406.00048",
        _NEURIPS,
    ),
    Work(
        "cagnetta2025curves",
        "inproceedings",
        (_CAGNETTA, "Kang, Hyunmo", _WYART),
        "Learning curves theory for hierarchically compositional data with power-law distributed "
        "features",
        2025,
        "2505.07067",
        _icml("42nd", "267", "6149--6164"),
    ),
    Work(
        "cagnetta2025scaling",
        "article",
        (_CAGNETTA, _FAVERO, "Sclocchi, Antonio", _WYART),
        "Scaling Laws and Representation Learning in Simple Hierarchical Languages: Transformers "
        "vs. Convolutional Architectures",
        2025,
        "2505.07070",
        {"journal": "Phys. Rev. E", "volume": "112", "pages": "065312"},
    ),
    Work(
        "favero2021locality",
        "inproceedings",
        (_FAVERO, _CAGNETTA, _WYART),
        "Locality defeats the curse of dimensionality in convolutional teacher-student scenarios",
        2021,
        "2106.08619",
        _NEURIPS,
    ),
    Work(
        "tomasini2024sparse",
        "inproceedings",
        ("Tomasini, Umberto M.", _WYART),
        "How Deep Networks Learn Sparse and Hierarchical Data: the Sparse Random Hierarchy Model",
        2024,
        "2404.10727",
        _icml("41st", "235", "48369--48389"),
    ),
    Work(
        "canatar2021spectral",
        "article",
        ("Canatar, Abdulkadir", "Bordelon, Blake", "Pehlevan, Cengiz"),
        "Spectral bias and task-model alignment explain generalization in kernel regression and "
        "infinitely wide neural networks",
        2021,
        "2006.13198",
        {
            "journal": "Nat. Commun.",
            "volume": "12",
            "pages": "2914",
            "doi": "10.1038/s41467-021-23103-1",
        },
    ),
    Work(
        "belkin2019reconciling",
        "article",
        ("Belkin, Mikhail", "Hsu, Daniel", "Ma, Siyuan", "Mandal, Soumik"),
        "Reconciling modern machine-learning practice and the classical bias--variance trade-off",
        2019,
        "1812.11118",
        {
            "journal": "Proc. Natl. Acad. Sci. USA",
            "volume": "116",
            "pages": "15849--15854",
            "doi": "10.1073/pnas.1903070116",
        },
    ),
    Work(
        "chizat2019lazy",
        "inproceedings",
        ("Chizat, Lenaic", "Oyallon, Edouard", "Bach, Francis"),
        "On Lazy Training in Differentiable Programming",
        2019,
        "1812.07956",
        _NEURIPS,
    ),
    Work(
        "sclocchi2025transition",
        "article",
        ("Sclocchi, Antonio", _FAVERO, _WYART),
        "A phase transition in diffusion models reveals the hierarchical nature of data",
        2025,
        "2402.16991",
        {
            "journal": "Proc. Natl. Acad. Sci.",
            "volume": "122",
            "pages": "e2408799121",
            "doi": "10.1073/pnas.2408799121",
        },
    ),
    Work(
        "favero2025creativity",
        "inproceedings",
        (_FAVERO, "Sclocchi, Antonio", _CAGNETTA, "Frossard, Pascal", _WYART),
        "How Compositional Generalization and Creativity Improve as Diffusion Models are Trained",
        2025,
        "2502.12089",
        {
            "booktitle": "Proceedings of the 42nd International Conference on Machine Learning",
            "series": "Proceedings of Machine Learning Research",
            "volume": "267",
            "pages": "16286--16306",
        },
    ),
    Work(
        "pang2005stars",
        "inproceedings",
        ("Pang, Bo", "Lee, Lillian"),
        "Seeing Stars: Exploiting Class Relationships for Sentiment Categorization with Respect "
        "to Rating Scales",
        2005,
        details={
            "booktitle": "Proceedings of the 43rd Annual Meeting of the Association for "
            "Computational Linguistics",
            "pages": "115--124",
            "doi": "10.3115/1219840.1219855",
        },
    ),
    Work(
        "fellbaum1998wordnet",
        "book",
        ("Fellbaum, Christiane",),
        "WordNet: An Electronic Lexical Database",
        1998,
        details={"publisher": "MIT Press"},
    ),
    Work(
        "parley2026parse",
        "inproceedings",
        ("Parley, Jack T.", _CAGNETTA, _WYART),
        "Deep networks learn to parse uniform-depth context-free languages from local statistics",
        2026,
        "2602.06065",
        _icml("43rd", "306", "97283--97321"),
    ),
    Work(
        "korchinski2026latents",
        "misc",
        ("Korchinski, Daniel J.", _FAVERO, _WYART),
        "Learn from your own latents and not from tokens: A sample-complexity theory",
        2026,
        "2605.27734",
    ),
    Work(
        "rhm-theory",
        "misc",
        ("The rhm-theory contributors",),
        "rhm-theory: theory and experiment on the Random Hierarchy Model",
        2026,
        details={"note": "Software"},
    ),
)
WORKS = {work.key: work for work in _WORKS}

RHM = WORKS["cagnetta2024random"].short()
LANGUAGE = WORKS["cagnetta2024language"].short()
SCALING = WORKS["cagnetta2025scaling"].short()
SPARSE = WORKS["tomasini2024sparse"].short()
LOCALITY = WORKS["favero2021locality"].short()
ZIPF = WORKS["cagnetta2025curves"].short()
CANATAR = WORKS["canatar2021spectral"].short()
DOUBLE_DESCENT = WORKS["belkin2019reconciling"].short()
LAZY_TRAINING = WORKS["chizat2019lazy"].short()
DIFFUSION = WORKS["sclocchi2025transition"].short()
CREATIVITY = WORKS["favero2025creativity"].short()
PARSING = WORKS["parley2026parse"].short()
LATENTS = WORKS["korchinski2026latents"].short()
DERIVED = "this project's theory pages"


def bibtex(keys: str | Iterable[str] | None = None) -> str:
    """BibTeX entries for this software, and for the papers and the data that it draws on.

    Parameters
    ----------
    keys
        The keys of the entries that you want. By default, all of them.
    """
    asked = WORKS if keys is None else [keys] if isinstance(keys, str) else keys
    return "\n".join(WORKS[one_of("reference", key, WORKS)].bibtex() for key in asked)
