//! One folder, and jobs that follow each other or meet in it.

use std::fs::TryLockError;
use std::mem;

use super::*;

fn open_without_locks(folder: &Path) -> Journal {
    let no_locks = |_: &_| Err(TryLockError::Error(io::ErrorKind::Unsupported.into()));
    open_in(Folder::open_with(folder, no_locks).unwrap()).unwrap()
}

/// The lock is granted though another job holds it, as where each host has its own.
fn open_with_false_lock(folder: &Path) -> Journal {
    open_in(Folder::open_with(folder, |_| Ok(())).unwrap()).unwrap()
}

fn add(journal: &mut Journal, number: u128) {
    write_records(journal, &[numbered(number)]);
}

fn numbered(number: u128) -> JournalRecord {
    piece(Series(1), number, MAP, 0..8, &number.to_le_bytes())
}

fn assert_holds(folder: &Path, count: u128) {
    let records = read_records(folder).unwrap();
    assert!((0..count).all(|number| records.contains(&numbered(number))));
}

#[test]
fn a_live_job_keeps_others_out_until_it_ends() {
    let folder = tempdir().unwrap();
    let mut live = open(folder.path()).unwrap();
    add(&mut live, 0);
    let before = contents(folder.path());
    assert!(refusal(folder.path()).contains("is locked"));
    assert_eq!(contents(folder.path()), before);
    add(&mut live, 1);
    drop(live);
    assert_holds(folder.path(), 2);
}

#[test]
fn jobs_that_follow_each_other_share_one_file_with_locks_or_without() {
    for begin in [|folder: &Path| open(folder).unwrap(), open_without_locks] {
        let folder = tempdir().unwrap();
        (0..20).for_each(|job| add(&mut begin(folder.path()), job));
        assert_holds(folder.path(), 20);
        assert_eq!(contents(folder.path()).len(), 3, "the lock, a file and its pass");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn jobs_killed_on_one_host_share_one_file() {
    let folder = tempdir().unwrap();
    for job in 0..20 {
        let mut journal = open_with_false_lock(folder.path());
        add(&mut journal, job);
        mem::forget(journal);
    }
    assert_holds(folder.path(), 20);
    assert_eq!(contents(folder.path()).len(), 3);
}

#[test]
fn a_file_that_another_host_holds_is_read_but_not_continued() {
    let folder = folder_with(VERSION_2);
    let path = |name| folder.path().join(name);
    fs::rename(path("000001.idle"), path("000001.held-elsewhere")).unwrap();
    add(&mut open(folder.path()).unwrap(), 0);
    assert_eq!(fs::read(path(FIRST_FILE)).unwrap(), VERSION_2);
    assert!(read_records(folder.path()).unwrap().starts_with(&sample()));
    assert_holds(folder.path(), 1);
    assert_eq!(contents(folder.path()).len(), 4);
}

#[test]
fn jobs_that_no_lock_keeps_apart_lose_nothing() {
    for begin in [open_without_locks, open_with_false_lock] {
        let folder = folder_with(VERSION_2);
        let mut jobs = [(); 3].map(|()| begin(folder.path()));
        (0..60).for_each(|number| add(&mut jobs[number % 3], number as u128));
        drop(jobs);
        assert_holds(folder.path(), 60);
        assert!(read_records(folder.path()).unwrap().starts_with(&sample()));
    }
}

#[test]
fn jobs_that_race_without_locks_lose_nothing() {
    let folder = tempdir().unwrap();
    std::thread::scope(|scope| {
        for racer in 0..4_u128 {
            let folder = folder.path();
            let job = move |turn: u128| add(&mut open_without_locks(folder), turn * 4 + racer);
            scope.spawn(move || (0..25).for_each(job));
        }
    });
    assert_holds(folder.path(), 100);
}

#[test]
fn more_files_than_are_kept_open_are_all_read() {
    let folder = tempdir().unwrap();
    let mut jobs = Vec::from_iter((0..80).map(|_| open_without_locks(folder.path())));
    (0..).zip(&mut jobs).for_each(|(number, job)| add(job, number));
    assert_holds(folder.path(), 80);
}

#[test]
fn other_files_in_the_folder_are_left_alone() {
    let folder = folder_with(VERSION_2);
    let strangers = ["notes.txt", "1.journal", "000001.journal.bak", "000007.dat"];
    strangers.iter().for_each(|name| fs::write(folder.path().join(name), "mine").unwrap());
    let before = contents(folder.path());
    drop(open(folder.path()).unwrap());
    assert!(read_records(folder.path()).unwrap().starts_with(&sample()));
    assert_eq!(contents(folder.path()), before);
}

#[test]
fn a_file_of_version_1_is_never_continued() {
    let folder = folder_with(VERSION_1);
    add(&mut open(folder.path()).unwrap(), 0);
    assert_eq!(fs::read(folder.path().join(FIRST_FILE)).unwrap(), VERSION_1);
    assert_eq!(read_records(folder.path()).unwrap().len(), 8);
}

#[test]
fn a_survey_is_reused_only_while_the_folder_is_as_it_was_left() {
    let folder = folder_with(VERSION_2);
    let mut journal = open(folder.path()).unwrap();
    add(&mut journal, 0);
    let last = journal.close().unwrap();
    drop(journal);
    let is_reused = || {
        let survey = Survey::of(&Folder::open(folder.path()).unwrap(), Some(last.clone())).unwrap();
        Arc::ptr_eq(&survey.index, &last.index)
    };
    assert!(is_reused());
    add(&mut open(folder.path()).unwrap(), 1);
    assert!(!is_reused());
}

#[test]
fn a_note_outlives_its_job_unless_it_is_empty_and_a_torn_one_is_none() {
    let folder = tempdir().unwrap();
    let (path, note) = (folder.path().join("running"), || RunningNote::open(folder.path()));
    note().replace(b"a long note".to_vec());
    note().replace(b"short".to_vec());
    assert_eq!(note().text(), b"short");
    note().replace(Vec::new());
    assert!(!path.exists());
    note().replace(b"short".to_vec());
    fs::write(&path, String::from_utf8_lossy(&fs::read(&path).unwrap()).replace("ho", "to"))
        .unwrap();
    assert_eq!(note().text(), b"");
}
