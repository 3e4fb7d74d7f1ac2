# Turns an array of two traces into an SVG with a panel for each, on one scale of time.

def rounded: . * 10 | round / 10;
def text($x; $y; $style): "<text x=\"\($x | rounded)\" y=\"\($y)\" \($style)>\(@html)</text>";
def rect($x; $y; $width; $fill):
  "<rect x=\"\($x | rounded)\" y=\"\($y)\" width=\"\($width | rounded)\" height=\"14\" fill=\"\($fill)\"/>";

map(
  (.traceEvents | map(select(.name == "thread_name")) | length) as $ranks
  | .traceEvents | map(select(.ph == "X"))
  | (map(.ts) | min) as $start
  | map(.ts -= $start)
  | {$ranks, spans: ., time: (map(.ts + .dur) | max), busy: (map(.dur) | add)})
| 370 as $panel | 18 as $row | 38 as $top
| ($panel / (map(.time) | max)) as $scale
| ($top + .[0].ranks * $row) as $bottom
| "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"860\" height=\"\($bottom + 44)\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#333\">",
  "<title>Traces of one uneven loop, in equal blocks and balanced by Dole</title>",
  "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>",
  (range(.[0].ranks) as $rank | "rank \($rank)" | text(12; $top + $rank * $row + 11; "")),
  (range(2) as $side | .[$side] | (62 + $side * ($panel + 36)) as $left
    | ("\(["Equal blocks", "Dole"][$side]): \(.time / 1000 | round) ms, \(100 * .busy / .ranks / .time | floor)% busy"
        | text($left; 24; "font-size=\"14\" font-weight=\"bold\"")),
      (range(.ranks) as $rank | rect($left; $top + $rank * $row; .time * $scale; "#e3e3e3")),
      (.spans | group_by(.tid)[] | to_entries[] | .key as $turn | .value
        | rect($left + .ts * $scale; $top + .tid * $row; .dur * $scale; ["#2166ac", "#5b9bd0"][$turn % 2])),
      (range(0; $panel / $scale; 200000) as $time
        | "\($time / 1000) ms" | text($left + $time * $scale; $bottom + 12; "font-size=\"11\" text-anchor=\"middle\""))),
  ("Blue: in a callback, with alternate shades for successive callbacks. Grey: not. The indices sleep for uneven times."
    | text(62; $bottom + 34; "font-size=\"11\" fill=\"#666\"")),
  "</svg>"
