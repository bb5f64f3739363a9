"""Statistical tests: mixed models that respect a study's design, and the paper's rank tests."""

import lazy_loader

__all__ = [
    "MixedModel",
    "cluster_test",
    "crossed_pairs",
    "crossed_test",
    "default_test",
    "dunn",
    "kruskal_wallis",
    "mann_whitney",
    "mixed_model",
    "rater_agreement",
    "same_image_test",
]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "agreement": ["rater_agreement"],
        "crossed": ["crossed_pairs", "crossed_test"],
        "default": ["default_test", "same_image_test"],
        "mixed": ["MixedModel", "mixed_model"],
        "permutation": ["cluster_test"],
        "rank_tests": ["dunn", "kruskal_wallis", "mann_whitney"],
    },
)
