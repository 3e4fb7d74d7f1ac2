# Draws the simulated sweep as SVG. `figures` is the path of docs/performance.tsv.
set terminal svg size 960,400 dynamic font "sans-serif,13" background "white" noenhanced
set encoding utf8
series(length, method) = sprintf("< sed -n 's|^simulated\tsweep/\\([0-9]*\\)/%s.%s.efficiency|\\1|p' %s", \
                                 length, method, figures)

set multiplot layout 1,3 margins 0.09,0.98,0.23,0.82 spacing 0.04 \
    title "Simulated with SimGrid SMPI: 64 ranks a host, 60 tasks a rank" font ",15"
set logscale x 2
set xtics 1,4 nomirror
set xrange [0.8:2600]
set yrange [0:102]
set ytics 25 nomirror format "%g%%"
set grid ytics linetype 1 linecolor "#dddddd"
set border 3
set xlabel "ranks"
set ylabel "efficiency"
set key at screen 0.5,0.04 center horizontal maxrows 1 width 2
set style data linespoints

do for [panel = 1:3] {
    length = word("10us 100us 1ms", panel)
    set title "mean task ".word("'10 µs' '100 µs' '1 ms'", panel)
    plot series(length, "loop") using 1:(100 * $2) title "Dole loop" at 0.14,0.04 lw 2.5 pt 7 ps 0.7 lc "#0072b2", \
         series(length, "tasks") using 1:(100 * $2) title "Dole tasks" at 0.36,0.04 lw 2.5 pt 5 ps 0.7 lc "#009e73", \
         series(length, "counter") using 1:(100 * $2) title "counter" at 0.58,0.04 lw 1.5 dt 2 pt 6 ps 0.7 lc "#d55e00", \
         series(length, "send_receive") using 1:(100 * $2) title "send/receive" at 0.80,0.04 lw 1.5 dt 2 pt 4 ps 0.7 lc "#555555"
    unset ylabel
    set ytics format ""
}
unset multiplot
