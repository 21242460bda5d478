# What `vsray export` writes, which is already in vsray's own units and times.
line: \Atime;station;variable;value;flag;reason$
unit: standard
running_total: none
