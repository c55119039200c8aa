kind: piecewise
pieces: 16
