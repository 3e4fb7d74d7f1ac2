add_compile_options(-O1) # More takes longer to compile than it saves.

dole_add_test(soak SOURCES soak.c loops.c batch.c probe.c kinds.c model.c
  LAYOUTS 1 5 3x2:messages 2x2:rma 3x1 ARGS 0 8)
