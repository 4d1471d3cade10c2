source: voiced
