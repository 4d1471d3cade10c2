source: manifest
