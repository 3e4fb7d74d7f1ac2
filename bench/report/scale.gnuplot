# Draws the runs on the simulated link as SVG. `figures` is the path of docs/performance.tsv.
set terminal svg size 960,440 dynamic font "sans-serif,13" background "white" noenhanced
set encoding utf8

# Ranks and efficiency, for the layouts with 64 ranks a host.
series(work, link) = sprintf("< sed -n 's|^%s\tscale/\\([0-9]*\\)x64/%s.efficiency|\\1|p' %s; echo 1 NaN", \
                             link, work, figures)

# Ranks, and efficiency with tasks of 100 µs and of 1 ms. docs/comparison.md gives the source.
$dynampi << END
896 32 98
3584 22 98
114688 4 35
END

set multiplot layout 1,2 margins 0.08,0.98,0.27,0.84 spacing 0.05 \
    title "Dole, simulated: 64 ranks a host, about 200 uneven items a rank" font ",15"
set logscale x 2
set xtics ("1,024" 1024, "4,096" 4096, "16,384" 16384, "65,536" 65536) nomirror
set xrange [700:140000]
set yrange [0:102]
set ytics 25 nomirror format "%g%%"
set grid ytics linetype 1 linecolor "#dddddd"
set border 3
set xlabel "ranks"
set ylabel "efficiency"

works = "loop owned all tree tasks"
labels = "loop 'owned items' manager=all 'spawned tree' 'one manager'"
colours = "#0072b2 #009e73 #e69f00 #cc79a7 #d55e00"

do for [panel = 1:2] {
    length = word("100us 1ms", panel)
    set title "mean item ".word("'100 µs' '1 ms'", panel)
    plot for [i = 1:5] series(word(works, i)."-".length, "letters") using (64 * $1):(100 * $2) \
             with linespoints lw 2.5 pt 7 ps 0.6 lc rgb word(colours, i) \
             title word(labels, i) at 0.02 + 0.17 * i, 0.1, \
         for [i = 1:5] series(word(works, i)."-".length, "rma") using (64 * $1):(100 * $2) \
             with linespoints lw 1.5 dt 2 pt 6 ps 0.9 lc rgb word(colours, i) notitle, \
         keyentry with linespoints lw 2.5 pt 7 ps 0.6 lc "black" title "messages" at 0.19, 0.04, \
         keyentry with linespoints lw 1.5 dt 2 pt 6 ps 0.9 lc "black" title "RMA" at 0.36, 0.04, \
         $dynampi using 1:(column(1 + panel)) with linespoints dt 3 pt 2 lc "#555555" \
             title "DynaMPI's tasks: a real machine, and longer runs" at 0.87, 0.04
    unset ylabel
    set ytics format ""
}
unset multiplot
