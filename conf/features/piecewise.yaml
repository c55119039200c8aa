kind: piecewise
pieces: 8
