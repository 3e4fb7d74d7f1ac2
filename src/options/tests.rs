use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::error::Status;

fn read(text: &str) -> Result<Options> {
    Options::default().with(text, "", 4)
}

#[test]
fn case_and_spacing_do_not_matter_but_in_paths() {
    let options = read(" Schedule = GUIDED ,chunk=7,\r\n Trace = Out/T.json ,").unwrap();
    assert_eq!((options.schedule, options.chunk), (Schedule::Guided, Some(7)));
    assert_eq!(options.trace, Some("Out/T.json".into()));
}

#[test]
fn deadlines_are_seconds_or_clock_times() {
    for (text, seconds) in [("1.5", 1.5), ("01:02:03", 3723.0), ("2-00:00:01", 172_801.0)] {
        let options = read(&format!("deadline={text}")).unwrap();
        assert_eq!(options.deadline, Some((seconds * 1e9) as u64));
    }
    for text in ["10:00", "-1", "nan", "inf", "0:61:00", "1h"] {
        assert!(read(&format!("deadline={text}")).is_err(), "{text}");
    }
}

#[test]
fn mistakes_are_named() {
    for (text, part) in [
        ("shedule=static", "did you mean 'schedule'"),
        ("schedule=dinamic", "did you mean 'dynamic'"),
        ("journal=out progress=yes", "put a comma"),
        ("trace=yes", "path"),
        ("manager=4", "0 to 3"),
        ("task_slots=1048576", "1 GiB"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.message.contains(part), "{text}: {}", error.message);
    }
}

#[test]
fn the_variable_overrides_all_but_what_the_program_sees() {
    let options = Options::default().with("chunk=2", "chunk=3", 1).unwrap();
    assert_eq!(options.chunk, Some(3));
    for text in ["manager=0", "order=insertion", "on_error=stop"] {
        assert!(Options::default().with("", text, 1).unwrap_err().message.contains(VARIABLE));
    }
}

proptest! {
    #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn any_text_is_read_or_refused_in_one_clean_line(
        items in prop::collection::vec(
            (prop::sample::select(&parse::KEYS[..]), "[= ,]{0,2}", "[-0-9:.e]{0,22}|.{0,9}|auto|no"),
            0..3,
        )
    ) {
        let text: String = items.iter().map(|(key, gap, value)| format!("{key}{gap}{value},")).collect();
        match read(&text) {
            Ok(options) => prop_assert_eq!(options.with(&text, "", 4), Ok(options.clone())),
            Err(error) => {
                prop_assert_eq!(error.status, Status::Argument);
                prop_assert!(!error.message.contains(char::is_control));
            }
        }
    }
}
