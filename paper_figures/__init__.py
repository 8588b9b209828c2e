"""The gallery's figures. Run ``python -m paper_figures --help`` from the checkout."""
