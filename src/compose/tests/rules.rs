//! Refusals, limits, names and fingerprints.

use super::rig::{Rig, rules};
use crate::compose::Definitions;
use crate::compose::rules::{
    AFTER, EXCLUSIVE, IN_ORDER, INPUT, NOT_WITH, ON_RANK, PRIORITY, RANKS, SHARED,
};
use crate::error::{Result, Status};

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, part: &str) {
    let error = result.unwrap_err();
    assert!(error.status == Status::Argument && error.message.contains(part), "{error:?}");
}

#[test]
fn a_bad_rule_is_refused_and_changes_nothing() {
    let (mut rig, [a]) = Rig::new(["a"]);
    let file = rig.serializer(1);
    rig.insert(a, &[]);
    for (rule, cause) in [
        ((0, 0), "type 0"),
        ((10, 0), "type 10"),
        ((i32::MIN, 0), "DOLE_RULE_"),
        ((AFTER, 1), "(AFTER 1): no earlier task"),
        ((INPUT, -1), "from 0 to 0"),
        ((NOT_WITH, file), "that is a serializer"),
        ((AFTER, a.into()), "that is a kind"),
        ((SHARED, 0), "dole_serializer_create"),
        ((EXCLUSIVE, a.into()), "that is a kind"),
        ((IN_ORDER, file + 1), "not defined here"),
        ((SHARED, i64::MIN), "not defined here"),
        ((ON_RANK, 4), "from 0 to 3"),
        ((ON_RANK, -1), "no such rank"),
        ((RANKS, 0), "1 to 4"),
        ((RANKS, 5), "1 to 4"),
        ((PRIORITY, 2), "rule 3 (PRIORITY 2): an earlier rule says 1"),
    ] {
        let list = [(IN_ORDER, file), (NOT_WITH, 0), (PRIORITY, 1), rule];
        assert_refused(rig.try_insert(a, &list), cause);
    }
    for kind in [0, 1, -1, a + 1, file as i32, i32::MAX, i32::MIN] {
        assert_refused(rig.try_insert(kind, &[(IN_ORDER, file)]), "kind");
    }
    rig.succeed("a0");
    let yielded = rig.try_insert(a, &[(IN_ORDER, file), (INPUT, 0)]);
    assert_eq!(yielded.unwrap_err().status, Status::State);
    rig.insert(a, &[(IN_ORDER, file), (AFTER, 0)]);
    assert_eq!(rig.running(), "a1");
}

#[test]
fn a_serializer_named_twice_is_taken_once_in_the_stronger_way() {
    let (mut rig, [a]) = Rig::new(["a"]);
    let pair = rig.serializer(2);
    rig.insert(a, &[(SHARED, pair), (SHARED, pair)]);
    rig.insert(a, &[(SHARED, pair)]);
    rig.insert(a, &[(SHARED, pair), (IN_ORDER, pair), (IN_ORDER, pair)]);
    rig.insert(a, &[(SHARED, pair)]);
    assert_eq!(rig.running(), "a0 a1");
    assert_eq!(rig.succeed("a0 a1"), "a2");
}

#[test]
fn bad_definitions_are_refused() {
    let (Rig { definitions: mut d, .. }, [a]) = Rig::new(["a"]);
    assert_refused(d.serializer(0), "at least 1");
    assert_refused(d.then(&[]), "at least one");
    assert_refused(d.when_any(&[a, 3]), "3 is not a kind");
    assert_refused(d.upon_error(a, 2_000_000_000), "not defined on this rank");
    assert_refused(d.bulk(a, -1), "0 or more");
    assert_refused(d.constrain(a, &rules(&[(AFTER, 0)])), "cannot name a task");
    assert_refused(d.check_spawn(a, &rules(&[(INPUT, 2)]), 2), "no earlier sibling");
    assert_eq!(d.then(&[a]), Ok(2_000_000_000));
}

#[test]
fn definitions_past_the_limits_are_refused_at_once() {
    let (mut rig, [a]) = Rig::new(["a"]);
    let files: Vec<_> = (0..1025).map(|_| (IN_ORDER, rig.serializer(1))).collect();
    let (in_order, in_all) = (rig.under(a, &files[..1]), rig.under(a, &files));
    let d = &mut rig.definitions;
    let most = d.bulk(a, 1 << 32).unwrap();
    assert_refused(d.bulk(a, (1 << 32) + 1), "more than 4294967296 parts");
    assert_refused(d.then(&[most, a]), "more than 4294967296 parts");
    assert_refused(d.bulk(most, i64::MAX), "more than 4294967296 parts");
    let widest = (0..24).fold(a, |half, _| d.when_all(&[half, half]).unwrap());
    assert_refused(d.when_any(&[widest, a]), "more than 16777216 parts in memory");
    assert_refused(d.bulk(in_order, (1 << 24) + 1), "more than 16777216 parts in memory");
    assert_refused(d.constrain(in_all, &rules(&files)), "their product is 1048576");
}

#[test]
fn names_spell_a_kind_out_and_stay_short() {
    let (Rig { definitions: mut d, .. }, [a, b]) = Rig::new(["a", "b"]);
    let parts = [d.bulk(a, 3).unwrap(), d.upon_error(a, b).unwrap(), d.when_any(&[b]).unwrap()];
    let all = d.when_all(&parts).unwrap();
    assert_eq!(d.name(all), "when_all(bulk(a, 3), upon_error(a, b), when_any(b))");
    let wide = d.when_all(&[a; 1000]).unwrap();
    let deep = (0..1000).fold(wide, |inner, _| d.then(&[inner, b]).unwrap());
    for name in [d.name(wide), d.name(deep)] {
        assert!(name.len() < 300 && name.ends_with(", ...)"), "{name}");
    }
}

#[test]
fn fingerprints_follow_names_and_structure_and_never_change() {
    let prints = |names: [&str; 3]| {
        let mut d = Definitions::new(2);
        let kinds = names.map(|name| (name, d.register(name).unwrap()));
        let [a, b] = ["a", "b"].map(|name| kinds.iter().find(|k| k.0 == name).unwrap().1);
        let pinned = d.constrain(a, &rules(&[(ON_RANK, 1)])).unwrap();
        assert_eq!(d.fingerprint(pinned), d.fingerprint(a));
        let all = [
            Ok(a),
            d.register("a"),
            d.then(&[a, b]),
            d.then(&[b, a]),
            d.when_all(&[a, b]),
            d.when_any(&[a, b]),
            d.upon_error(a, b),
            d.bulk(a, 2),
            d.bulk(a, 3),
        ];
        all.map(|kind| d.fingerprint(kind.unwrap()))
    };
    let all = prints(["a", "b", "c"]);
    assert_eq!(all, prints(["other", "b", "a"]));
    assert_eq!(std::collections::BTreeSet::from(all).len(), all.len());
    // Journals on users' disks hold these.
    assert_eq!(all.into_iter().fold(0, u128::wrapping_add), 83448660312596766850486868147696129086);
}
