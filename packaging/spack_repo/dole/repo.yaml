repo:
  namespace: dole
  api: v2.0
