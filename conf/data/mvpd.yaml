source: mvpd
