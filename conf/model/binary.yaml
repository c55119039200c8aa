kind: binary
