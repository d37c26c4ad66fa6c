"""Evidence for each cell: built-in masks, networks, classifiers, and users' functions, grids and folders."""
