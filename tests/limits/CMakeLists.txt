dole_add_test(limits_growth SOURCES growth.c LAYOUTS 3 TIMEOUT 300)
dole_add_test(limits_caps SOURCES caps.c LAYOUTS 2 2x1 TIMEOUT 300)
