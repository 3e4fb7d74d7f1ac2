use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::error::Status;

fn read(text: &str) -> Result<Options> {
    Options::default().with(text, &Environment::default(), 4)
}

/// In a job with an hour left, whose first `dole_create` was 100 s ago.
fn read_in_a_job(text: &str, variable: &str) -> Result<Options> {
    let (age, left) = (Duration::from_secs(100), Duration::from_secs(3600));
    Options::default().with(text, &Environment::new(variable, age, Some(left))?, 4)
}

fn seconds(options: Result<Options>) -> Option<f64> {
    options.unwrap().deadline.map(|nanoseconds| (nanoseconds as f64 / 1e6).round() / 1e3)
}

fn assert_refused(text: &str, part: &str) {
    let error = read(text).expect_err(text);
    assert_eq!(error.status, Status::Argument);
    assert!(error.message.contains(part), "{text}: {}", error.message);
}

#[test]
fn case_and_spacing_do_not_matter_but_in_paths() {
    let options = read(" Schedule = GUIDED ,chunk=7,\r\n Trace = Out/T.json ,").unwrap();
    assert_eq!((options.schedule, options.chunk), (Schedule::Guided, Some(7)));
    assert_eq!(options.trace, Some("Out/T.json".into()));
}

#[test]
fn semicolons_and_line_ends_separate_too() {
    let plain = read("journal=a b, stop_on=TERM, chunk=3").unwrap();
    for gap in [";", " ; ", "\n", "\r\n", "\r", ",\n\n"] {
        let text = format!("\u{feff}journal=a b{gap}stop-on=TERM{gap}chunk=3{gap}");
        assert_eq!(read(&text).as_ref(), Ok(&plain), "{text:?}");
    }
}

#[test]
fn no_word_for_yes_or_no_names_a_file() {
    let on = read("progress=yes, report=yes, manager_works=yes").unwrap();
    assert!(on.progress && on.report == ReportTo::Text && on.manager_works == ManagerWorks::Yes);
    for yes in ["true", "On", "1", "Y", ".TRUE.", "enabled"] {
        assert_eq!(
            read(&format!("progress={yes},report={yes},manager_works={yes}")),
            Ok(on.clone())
        );
        assert_refused(&format!("journal={yes}"), "no or a folder");
        assert_refused(&format!("trace={yes}"), "no or a file");
        assert_refused(&format!("stop_on={yes}"), "TERM");
    }
    let busy = "progress=yes, report=r, trace=t, journal=j, stop_on=INT, retries=2";
    for no in ["no", "false", "OFF", "None", "0", "n", ".false.", "disabled"] {
        let keys = ["progress", "report", "trace", "journal", "stop_on", "retries"];
        let quiet = keys.map(|key| format!("{key}={no}")).join(",");
        assert_eq!(read(&format!("{busy},{quiet}")), Ok(Options::default()), "{no}");
    }
    assert_refused("report=stderr", "./stderr");
}

#[test]
fn counts_take_exponents_and_sizes_take_units() {
    for text in ["1000", "+1000", "1e3", "1E+03", "0.1e4"] {
        assert_eq!(read(&format!("chunk={text}")).unwrap().chunk, Some(1000), "{text}");
    }
    assert_eq!(read("chunk=9223372036854775807").unwrap().chunk, Some(i64::MAX as u64));
    for text in ["1.5", "1.000", "1e-3", "1.55e1", "1e19", "1e999", "-1e3", "1k", "e", "1 000"] {
        assert_refused(&format!("chunk={text}"), "whole number");
    }
    for (text, bytes) in [
        ("64K", 65536),
        ("64 kB", 65536),
        ("64KiB", 65536),
        ("2M", 2 << 20),
        ("0.5m", 1 << 19),
        ("512B", 512),
        ("1e3", 1000),
        ("0", 0),
    ] {
        assert_eq!(read(&format!("task_bytes={text}")).unwrap().task_bytes, bytes, "{text}");
    }
    for text in ["K", "-1K", "8.192", "2G", "64Q", "99999999999E"] {
        assert_refused(&format!("result_bytes={text}"), "64K");
    }
}

#[test]
fn a_path_that_was_meant_for_a_shell_or_lost_its_comma_is_refused() {
    for path in ["~/j", "$SCRATCH/j", "$scratch", "/scratch/$USER", "j${id}", "j$(date)", "'j'"] {
        assert_refused(&format!("journal={path}"), "no shell");
    }
    for path in ["j progress=yes", "j:Chunk = x", "T=3/j trace=t", "j2stop-on=x", "jprogress=on"] {
        assert_refused(&format!("journal={path}"), "put a comma");
    }
    for path in ["./none", "j~", "a$b", "T=300/border=3", "my run/é", "progress"] {
        assert_eq!(read(&format!("journal={path}")).unwrap().journal, Some(path.into()));
    }
}

#[test]
fn deadlines_have_units_or_are_as_slurm_writes_them() {
    for (text, expected) in [
        ("0", 0.0),
        ("1", 1.0),
        ("1.5", 1.5),
        ("1e-3", 0.001),
        ("90s", 90.0),
        ("250ms", 0.25),
        ("30min", 1800.0),
        ("30M", 1800.0),
        ("30 minutes", 1800.0),
        ("4H", 14400.0),
        (".5h", 1800.0),
        ("3.833h", 13798.8),
        ("1h30m", 5400.0),
        ("1 hr 30 mins", 5400.0),
        ("2d", 172_800.0),
        ("01:02:03", 3723.0),
        ("36:00:00", 129_600.0),
        ("1-12", 129_600.0),
        ("0-1:30", 5400.0),
        ("2-00:00:01", 172_801.0),
    ] {
        assert_eq!(seconds(read(&format!("deadline={text}"))), Some(expected), "{text}");
    }
    for text in ["no", "off", "none", "UNLIMITED"] {
        assert_eq!(seconds(read(&format!("deadline=5, deadline={text}"))), None);
    }
    assert_eq!(read("deadline=1e300").unwrap().deadline, Some(u64::MAX));
    for text in ["-1", "-1h", "nan", "inf", "0:61:00", "1h30", "1 30min", "h", "1-", "2027-01-02"] {
        assert_refused(&format!("deadline={text}"), "30min");
    }
    for text in ["1:30", "end-1:30"] {
        assert_refused(&format!("deadline={text}"), "ambiguous: write 1:30:00");
    }
}

#[test]
fn a_deadline_counts_from_creation_from_the_first_creation_or_back_from_the_end() {
    assert_eq!(seconds(read_in_a_job("deadline=5min", "")), Some(300.0));
    assert_eq!(seconds(read_in_a_job("", "deadline=5min")), Some(200.0));
    assert_eq!(seconds(read_in_a_job("", "deadline=1min")), Some(0.0));
    for text in ["deadline=end-10min", "deadline=END - 600", "deadline=end-0:10:00"] {
        assert_eq!(seconds(read_in_a_job(text, "")), Some(3000.0));
        assert_eq!(seconds(read_in_a_job("", text)), Some(3000.0));
        assert_refused(text, "SLURM_JOB_END_TIME");
    }
    assert_eq!(seconds(read_in_a_job("deadline=end-2h", "")), Some(0.0));
    assert_refused("deadline=end+5min", "end-10min");
}

#[test]
fn signals_are_named_as_for_kill() {
    for text in ["TERM", "term", "SIGTERM", "15"] {
        let signal = read(&format!("stop_on={text}")).unwrap().stop_on;
        assert_eq!(signal.map(Signal::number), Some(libc::SIGTERM));
    }
    for text in ["KILL", "9", "SEGV", "SIG", "USR1@600", "TERM USR1"] {
        assert_refused(&format!("stop_on={text}"), "USR1, USR2");
    }
}

#[test]
fn all_may_manage_but_not_with_a_journal() {
    let (all, one) = (read("manager=2, manager=ALL").unwrap(), read("manager=0").unwrap());
    assert!(all.all_manage && all.manager == 0 && !one.all_manage);
    assert_ne!(all.listing(), one.listing());
    assert_eq!(all.check_change(&one, false).unwrap_err().status, Status::State);
    assert!(read_in_a_job("manager=all", "journal=j").unwrap_err().message.contains("journal"));
}

#[test]
fn mistakes_are_named() {
    assert_refused("shedule=static", "did you mean 'schedule'");
    assert_refused("schedule=dinamic", "did you mean 'dynamic'");
    assert_refused("resume=yes", "strict, checked, trusted");
    assert_refused("manager=4", "0 to 3");
    assert_refused("task_slots=1048576", "1 GiB");
}

#[test]
fn the_variable_overrides_all_but_what_the_program_sees() {
    assert_eq!(read_in_a_job("chunk=2", "chunk=3").unwrap().chunk, Some(3));
    for text in ["manager=0", "order=insertion", "on_error=stop", "colour=red"] {
        assert!(read_in_a_job("", text).unwrap_err().message.contains(VARIABLE));
    }
}

proptest! {
    #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn any_text_is_read_or_refused_in_one_clean_line(
        items in prop::collection::vec(
            (prop::sample::select(&parse::KEYS[..]), "[= ,]{0,2}", "(end-)?[-0-9:.e]{0,22}[dhKs]?|.{0,9}|auto|no"),
            0..3,
        )
    ) {
        let text: String = items.iter().map(|(key, gap, value)| format!("{key}{gap}{value},")).collect();
        match read(&text) {
            Ok(options) => prop_assert_eq!(options.with(&text, &Environment::default(), 4), Ok(options.clone())),
            Err(error) => {
                prop_assert_eq!(error.status, Status::Argument);
                prop_assert!(!error.message.contains(char::is_control));
            }
        }
    }
}
