# Your own table: give dataset.path and dataset.target.
source: file
