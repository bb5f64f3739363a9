"""Statistical tests: the paper's rank tests, and a default that respects the study's design."""

import lazy_loader

__all__ = ["crossed_pairs", "crossed_test", "dunn", "kruskal_wallis", "mann_whitney"]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "crossed": ["crossed_pairs", "crossed_test"],
        "rank_tests": ["dunn", "kruskal_wallis", "mann_whitney"],
    },
)
