# Fisher's 150 flowers of three species.
source: iris
target: species
