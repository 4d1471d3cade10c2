"""Every source of recordings becomes one `Corpus`. Nothing here reads audio or imports torch."""
