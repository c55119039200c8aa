kind: multinomial
