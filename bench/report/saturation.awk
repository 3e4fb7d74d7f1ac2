# Where one manager saturates, worked out from measured costs. docs/performance.md gives the model.

# Seconds for one item at the slower MPI's rate; 0 if it was not measured.
function cost_at_rate(key,    a, b) {
    if (!(("openmpi", key) in figure && ("mpich", key) in figure))
        return 0
    a = figure["openmpi", key]
    b = figure["mpich", key]
    return 1 / (a < b ? a : b)
}

function duration(seconds) {
    if (seconds < 1e-6)
        return rounded(seconds * 1e9) " ns"
    if (seconds < 1e-3)
        return rounded(seconds * 1e6) " µs"
    return seconds < 1 ? rounded(seconds * 1e3) " ms" : rounded(seconds) " s"
}

function print_limit(label, rate_key, simulated_case,    own, exchange, key, total, text, ranks) {
    own = cost_at_rate(rate_key)
    exchange = cost_at_rate("tasks/2x1/empty.send_receive.rate")
    key = "cluster/1024/" simulated_case "." simulated_case ".operations_per_item"
    if (!own || !exchange || !(("simulated", key) in figure)) {
        print "| " label " | not measured | | | | | | |"
        return
    }
    exchange *= figure["simulated", key]
    total = own + exchange
    text = "| " label " | " duration(own) " | " duration(exchange) " | " rounded(1e-6 / total) " M/s"
    for (ranks = 100; ranks <= 100000; ranks *= 10)
        text = text " | " duration(ranks * total)
    print text " |"
}

function print_saturation() {
    print "| | Handling | Exchanges | Ceiling | 100 ranks | 1,000 | 10,000 | 100,000 |"
    print "|---|---|---|---|---|---|---|---|"
    print_limit("Loops", "loops/2x1/empty.dole.rate", "loop")
    print_limit("Tasks", "tasks/2x1/empty.dedicated.rate", "tasks")
    print_limit("Graphs", "graphs/2x1/throughput.rate", "tasks")
}
