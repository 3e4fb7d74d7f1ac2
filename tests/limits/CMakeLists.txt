dole_add_test(limits_growth SOURCES growth.c LAYOUTS 3 TIMEOUT 300)
dole_add_test(limits_caps SOURCES caps.c LAYOUTS 2 2x1 TIMEOUT 300)
dole_add_test(limits_caps_with_many_senders SOURCES caps.c LAYOUTS 8 6x1
  ARGS results_of_one_full_piece results_of_several_pieces results_that_mpi_may_buffer)
