dole_add_test(graphs
  SOURCES main.c graphs.c constraints.c properties.c refusals.c computations.c endings.c trees.c
    groups.c
  LIBRARIES core_common LAYOUTS 1 3 2x2:messages 2x2:rma TIMEOUT 300)
dole_add_test(graphs_scale SOURCES scale.c graphs.c LIBRARIES core_common LAYOUTS 1 TIMEOUT 300)
