add_compile_options(-O1) # More takes longer to compile than it saves.

dole_add_test(graphs
  SOURCES graphs.c constraints.c properties.c refusals.c computations.c endings.c trees.c groups.c
    descendants.c overtaking.c definitions.c every_rank.c
  LIBRARIES core_common core_suites LAYOUTS 1 3 2x2:messages 2x2:rma 3x1:messages TIMEOUT 300)
dole_add_test(graphs_values SOURCES values.c traffic.c graphs.c
  LIBRARIES core_common core_suites LAYOUTS 2x2:messages 3x1:rma)
dole_add_test(graphs_scale SOURCES scale.c graphs.c LIBRARIES core_common LAYOUTS 1 TIMEOUT 300)
