dole_add_test(limits_growth SOURCES growth.c LAYOUTS 3)
