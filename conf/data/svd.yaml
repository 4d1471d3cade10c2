source: svd
