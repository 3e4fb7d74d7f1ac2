use serde_json::{Value, json};
use tempfile::tempdir;

use super::progress::{Allowance, Meter};
use super::*;

const MS: u64 = 1_000_000;
const SECOND: u64 = 1000 * MS;
const HOSTILE: &str = "a\"}],\\ %s%n {0}\n\r\t\0\x1b[2J\u{7f}\u{9b}\u{202e}\u{2028}</script> é";

/// A rank that runs tasks of these lengths back to back, and idles until `inside`.
fn rank(lengths: &[u64], scheduling: u64, inside: u64) -> Vec<u8> {
    let mut recorder = Recorder::new();
    recorder.set_tracing(true);
    let mut now = 0;
    for (id, length) in (0..).zip(lengths) {
        recorder.span(Label::Kind(0), id, 1, now, now + length, None);
        now += length;
    }
    recorder.add_idle(inside - now - scheduling);
    recorder.add_inside(inside);
    recorder.encode()
}

struct Printed {
    text: String,
    report: Value,
    spans: Vec<Value>,
}

fn outputs(name: &str, ranks: &[Vec<u8>]) -> Printed {
    let kind_names = &[name.to_owned()];
    let run = Observed {
        kind_names,
        manager: 0,
        hosts: 1,
        link: "none: one host",
        exchanges: 7,
        ranks,
        journal: None,
    };
    let folder = tempdir().unwrap();
    let parsed = |write: fn(&Observed, &Path) -> Result<()>| -> Value {
        let path = folder.path().join("output");
        write(&run, &path).unwrap();
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    };
    let Value::Array(mut spans) = parsed(write_trace)["traceEvents"].take() else { panic!() };
    assert_eq!(spans.iter().filter(|event| event["name"] == "thread_name").count(), ranks.len());
    spans.retain(|event| event["ph"] == "X");
    Printed { text: report_text(&run), report: parsed(write_report), spans }
}

fn assert_plain(text: &str) {
    let steers = |c: char| c.is_control() || ['\u{202e}', '\u{2028}'].contains(&c);
    assert!(!text.contains(steers), "{text:?}");
}

#[test]
fn the_report_adds_up() {
    let ranks = [rank(&[400 * MS, 100 * MS], 50 * MS, SECOND), rank(&[MS; 300], 0, SECOND)];
    let Printed { text, report, spans } = outputs("solve", &ranks);
    let expected = "\
Dole report: 2 ranks on 1 host, 1.00 s
  efficiency  40.0% (scheduling 2.5%, idle 57.5%)
  link        none: one host
  manager     rank 0, 7 exchanges
  work        solve: 302 tasks, 2.65 ms on average
  slowest     400 ms: solve, task 0, on rank 0
              100 ms: solve, task 1, on rank 0
              1.00 ms: solve, task 0, on rank 1
              1.00 ms: solve, task 1, on rank 1
              1.00 ms: solve, task 2, on rank 1
  advice      one task was 40% of the run; split it, or start it first with a priority
  rank            busy  scheduling        idle
  0             500 ms     50.0 ms      450 ms
  1             300 ms        0 ns      700 ms
";
    assert_eq!(text, expected);
    assert_eq!(report["efficiency"], 0.4);
    assert_eq!(
        report["ranks"][0],
        json!({"rank": 0, "busy": 0.5, "scheduling": 0.05, "idle": 0.45, "items": 2, "failures": 0})
    );
    assert_eq!(report["slowest"][1], json!({"name": "solve", "id": 1, "rank": 0, "seconds": 0.1}));
    assert_eq!(spans.len(), 302);
    assert_eq!(
        spans[1],
        json!({"ph": "X", "pid": 0, "tid": 0, "ts": 4e5, "dur": 1e5, "name": "solve",
               "cat": "task", "args": {"id": 1}})
    );
}

#[test]
fn advice_names_the_cause() {
    let advice = |ranks: &[Vec<u8>]| outputs("solve", ranks).report["advice"].take();
    let alike = |lengths: &[u64], scheduling, inside| vec![rank(lengths, scheduling, inside); 2];
    let resting = rank(&[], 0, SECOND);
    for (ranks, words) in [
        (alike(&[1000; 500], MS, 2 * MS), "tasks are too short, at 1.00 us"),
        (vec![resting.clone(), rank(&[SECOND], 0, SECOND)], "only 1 task ran on 2 ranks"),
        (vec![resting, rank(&[MS; 990], 0, SECOND)], "try manager_works=yes"),
        (alike(&[MS; 500], 0, SECOND), "50.0% of the run waiting"),
        (alike(&[MS; 500], 400 * MS, SECOND), "40.0% of the run scheduling"),
    ] {
        let advice = advice(&ranks);
        assert!(advice.as_str().is_some_and(|text| text.contains(words)), "{advice}");
    }
    assert_eq!(advice(&alike(&[SECOND], 0, SECOND)), Value::Null);
}

#[test]
fn many_ranks_are_summarised_in_the_text_and_whole_in_the_json() {
    let ranks = Vec::from_iter((1..=999).rev().map(|n| rank(&[n * MS], 0, SECOND)));
    let Printed { text, report, .. } = outputs("solve", &ranks);
    let table = "  least        1.00 ms        0 ns     1.00 ms
  median        500 ms        0 ns      500 ms
  most          999 ms        0 ns      999 ms
  manager       999 ms        0 ns     1.00 ms
";
    assert!(text.ends_with(table) && text.lines().count() < 20, "{text}");
    assert_eq!(report["ranks"].as_array().unwrap().len(), 999);
}

#[test]
fn a_run_with_no_work_has_a_report_and_a_trace() {
    let Printed { text, report, spans } = outputs("unused", &[Recorder::new().encode(), vec![]]);
    assert!(text.contains("efficiency  0.0%") && !text.contains("NaN"), "{text}");
    assert_eq!((&report["efficiency"], &report["advice"]), (&json!(0.0), &Value::Null));
    assert!(spans.is_empty());
}

#[test]
fn users_words_stay_text_in_every_output() {
    let mut recorder = Recorder::new();
    recorder.set_tracing(true);
    recorder.span(Label::Kind(0), 0, 1, 0, MS, Some(HOSTILE));
    let Printed { text, report, spans } = outputs(HOSTILE, &[recorder.encode()]);
    assert_eq!(text.lines().count(), 8);
    text.split('\n').for_each(assert_plain);
    assert!(text.contains(r#"a"}],\ %s%n {0}\n\r\t\0\u{1b}[2J"#) && text.contains('é'), "{text}");
    assert_eq!(report["kinds"][0]["name"], HOSTILE);
    assert_eq!(spans[0]["name"], HOSTILE);
    assert_eq!(spans[0]["args"]["message"], HOSTILE);
    for terminal in [false, true] {
        let line = Meter::new(HOSTILE, 0, terminal).finish(&mut Allowance::new(), 1, 1, 1);
        assert_plain(line.unwrap().trim_start_matches('\r').trim_end_matches('\n'));
    }
}

#[test]
fn a_long_trace_grows_coarser_and_keeps_totals_failures_and_long_callbacks() {
    const CALLS: u64 = 1_000_000;
    let mut recorder = Recorder::new();
    recorder.set_tracing(true);
    recorder.share_trace_among(1000);
    let (mut now, message) = (0, "é".repeat(100_000));
    for call in 0..CALLS {
        let length = if call == 777_777 { SECOND } else { 1000 };
        let failure = (call % 1000 == 5).then_some(message.as_str());
        recorder.span(Label::Loop(call as u32 / 10), call as i64, 2, now, now + length, failure);
        now += length + 500;
    }
    let encoded = recorder.encode();
    assert!(encoded.len() < 150_000, "{} bytes", encoded.len());
    let spans = outputs("unused", &[encoded]).spans;
    let sum = |key| spans.iter().filter_map(|span| span["args"][key].as_u64()).sum::<u64>();
    assert_eq!((sum("items"), sum("failures")), (2 * CALLS, 1000));
    assert!(spans.len() > 300, "{} spans", spans.len());
    assert!(spans.iter().any(|span| span["args"]["first"] == 777_777 && span["dur"] == 1e6));
    assert_eq!(spans.iter().filter(|span| span["args"]["message"].is_string()).count(), 32);
    let time = |span: &Value, key| span[key].as_f64().unwrap();
    assert!(spans.is_sorted_by(|a, b| time(a, "ts") + time(a, "dur") <= time(b, "ts")));
}

#[test]
fn nothing_is_traced_unless_asked() {
    let mut recorder = Recorder::new();
    recorder.span(Label::Loop(3), -5, 10, 0, MS, None);
    let Printed { text, spans, .. } = outputs("unused", &[recorder.encode()]);
    assert!(spans.is_empty() && text.contains("loop 3, 10 indices from -5"), "{text}");
}

#[test]
fn checking_a_path_changes_nothing_and_names_what_is_wrong() {
    let folder = tempdir().unwrap();
    let [old, new, lost] = ["old", "new", "missing/file"].map(|name| folder.path().join(name));
    fs::write(&old, "kept").unwrap();
    assert_eq!((check_writable(&old), check_writable(&new)), (Ok(()), Ok(())));
    assert!(fs::read(old).unwrap() == b"kept" && !new.exists());
    for (path, cause) in [(&*lost, "No such file"), (folder.path(), "Is a directory")] {
        let Error { status, message } = check_writable(path).unwrap_err();
        assert_eq!(status, Status::Io);
        assert!(message.contains(path.to_str().unwrap()) && message.contains(cause), "{message}");
    }
}

/// What is shown of `loops` loops, each of `steps` indices of 100 ms.
fn progress(terminal: bool, loops: u64, steps: u64) -> Vec<String> {
    let (mut shown, mut now, allowance) = (Vec::new(), 0, &mut Allowance::new());
    for _ in 0..loops {
        let mut meter = Meter::new("loop 0", now, terminal);
        for done in 1..=steps {
            now += 100 * MS;
            shown.extend(meter.update(allowance, now, done, steps, || None));
        }
        shown.extend(meter.finish(allowance, now, steps, steps));
    }
    shown
}

#[test]
fn a_log_gets_occasional_lines() {
    let lines = progress(false, 1, 36_000);
    assert_eq!(lines[0], "dole: loop 0: 10/36000 (0%), 10.0/s, 00:59:59 left\n");
    assert_eq!(lines[65], "dole: loop 0: 36000/36000 (100%), 10.0/s, done in 01:00:00\n");
    assert_eq!(lines.len(), 66);
}

#[test]
fn many_loops_do_not_flood_a_log() {
    for (loops, steps) in [(36_000, 1), (1200, 30)] {
        let lines = progress(false, loops, steps).len();
        assert!((100..=280).contains(&lines), "{lines} lines in an hour");
    }
}

#[test]
fn a_terminal_gets_a_bar_that_is_redrawn_in_place() {
    let bars = progress(true, 1, 40);
    let half = "\rloop 0 [##########----------] 20/40 (50%), 10.0/s, 00:00:02 left";
    assert_eq!(bars[9].trim_end(), half);
    let (last, earlier) = bars.split_last().unwrap();
    assert!(earlier.iter().all(|bar| bar.len() == 80) && last.ends_with('\n'));
}

#[test]
fn restored_work_counts_as_done_but_not_toward_the_rate() {
    let (mut meter, allowance) = (Meter::new("tasks", 0, false), &mut Allowance::new());
    meter.set_restored(900);
    assert_eq!(
        meter.update(allowance, SECOND, 900, 1000, || None).unwrap(),
        "dole: tasks: 900/1000 (90%), 900 restored, unknown time left\n"
    );
    assert_eq!(
        meter.update(allowance, 10 * SECOND, 920, 1000, || None).unwrap(),
        "dole: tasks: 920/1000 (92%), 900 restored, 2.00/s, 00:00:40 left\n"
    );
    assert_eq!(
        meter.finish(allowance, 20 * SECOND, 940, 1000).unwrap(),
        "dole: tasks: 940/1000 (94%), 900 restored, 2.00/s, stopped after 20.0 s\n"
    );
}

#[test]
fn a_stall_names_the_oldest_item_in_place_of_a_time_left() {
    let oldest = || Some(Oldest { item: Item::Index(13), owner: None, rank: 2, since: SECOND });
    let (mut meter, allowance) = (Meter::new("loop 0", 0, false), &mut Allowance::new());
    let mut line =
        |seconds, done| meter.update(allowance, seconds * SECOND, done, 40, oldest).unwrap();
    assert!(line(2, 39).ends_with("00:00:01 left\n"));
    assert_eq!(
        line(8, 39),
        "dole: loop 0: 39/40 (97%), nothing has ended for 6.00 s; index 13 has run 7.00 s on rank 2\n"
    );
    // Among items of a minute, half a minute's silence is nothing.
    let mut meter = Meter::new("loop 0", 0, false);
    for seconds in [120, 180] {
        assert!(
            meter.update(allowance, seconds * SECOND, 2, 40, oldest).unwrap().ends_with("left\n")
        );
    }
}

#[test]
fn only_tasks_are_told_about_rules() {
    for (label, cure) in [
        (Label::Loop(0), "more indices"),
        (Label::Balance(0), "more items"),
        (Label::Kind(0), "rules"),
    ] {
        let mut recorder = Recorder::new();
        (0..500).for_each(|n| recorder.span(label, n as i64, 1, n * MS, (n + 1) * MS, None));
        recorder.add_idle(500 * MS);
        recorder.add_inside(SECOND);
        let advice = outputs("solve", &vec![recorder.encode(); 2]).report["advice"].to_string();
        assert!(advice.contains(cure) && advice.contains("rules") == (cure == "rules"), "{advice}");
    }
}

#[test]
fn a_reduction_of_many_large_values_is_told_a_better_grain() {
    let advice = |grain, size| {
        let mut recorder = Recorder::new();
        recorder.span(Label::Loop(4), 0, 200_000, 0, 2 * SECOND, None);
        recorder.add_inside(2 * SECOND);
        recorder.reduction(4, 200_000, grain, size);
        outputs("unused", &[recorder.encode(), rank(&[2 * SECOND], 0, 2 * SECOND)]).report["advice"]
            .take()
    };
    assert!(
        advice(13, 1 << 20)
            .to_string()
            .contains("15385 values of 1048576 bytes; try a grain of 3125")
    );
    assert_eq!([advice(3125, 1 << 20), advice(13, 8)], [Value::Null, Value::Null]);
}

/// Each rank is the hot one in turn, so over the whole run they own the same.
#[test]
fn imbalance_is_taken_call_by_call_in_bounded_memory() {
    let ranks = [0, 1].map(|rank| {
        let mut recorder = Recorder::new();
        recorder.set_tracing(true);
        recorder.share_trace_among(1 << 12);
        for call in 0..30_000 {
            let (hot, now) = (call as usize / 15_000, u64::from(call) * 2 * MS);
            recorder.span_of(rank, Label::Balance(call), 0, 3, now, now + MS, None);
            recorder.span_of(hot, Label::Balance(call), 3, 1, now + MS, now + 2 * MS, None);
        }
        recorder.retired(1);
        recorder.encode()
    });
    assert!(ranks[0].len() < 150_000, "{} bytes", ranks[0].len());
    let Printed { text, report, .. } = outputs("unused", &ranks);
    assert!(
        text.contains("30000 of 240000 items (12.5%); imbalance 1.50 before, 1.00 after"),
        "{text}"
    );
    assert!(text.contains("balance 0, 3 items from 0 of rank 0, on rank 0"), "{text}");
    assert_eq!(
        (text.matches("rank 1 was given no more work").count(), &report["retired"]),
        (1, &json!([1]))
    );
}

#[test]
fn a_file_that_this_job_has_written_is_passed_over_and_an_older_one_replaced() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let number = FileNumber::next();
    let first = number.claim(&path).path;
    fs::write(&first, "{}").unwrap();
    let second = number.claim(&path).path;
    assert!(second != first && second.extension() == path.extension());
    File::open(&first).unwrap().set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(number.claim(&path).path, first);
}
