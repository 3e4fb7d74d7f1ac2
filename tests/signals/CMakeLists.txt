dole_add_test(signals SOURCES warning.c LIBRARIES jobs_support LAYOUTS 2 3x1:messages)
