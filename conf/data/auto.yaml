source: auto
