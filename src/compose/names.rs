//! Spells a kind out for messages, such as `then(read, when_all(blur, edges), merge)`.

use super::Kind;
use super::definitions::{Definitions, Form};

/// Once a name is this long, the parts that remain are written as "...".
const ENOUGH: usize = 120;

impl Definitions {
    pub fn name(&self, kind: Kind) -> String {
        let mut name = String::new();
        // For each open bracket: the parts still to write, and what closes it.
        let mut open = vec![(vec![kind], String::new())];
        let mut first = true;
        while let Some((parts, close)) = open.last_mut() {
            let Some(part) = parts.pop() else {
                name += close;
                open.pop();
                continue;
            };
            if !std::mem::take(&mut first) {
                name += ", ";
            }
            if name.len() >= ENOUGH {
                name += "...";
                parts.clear();
                continue;
            }
            let (word, parts, extra) = match self.find(part).map(|found| &found.form) {
                None => {
                    name += &format!("kind {part}");
                    continue;
                }
                Some(Form::Callback(text)) => {
                    name += text;
                    continue;
                }
                Some(Form::Then(steps)) => ("then", &steps[..], None),
                Some(Form::WhenAll(parts)) => ("when_all", &parts[..], None),
                Some(Form::WhenAny(parts)) => ("when_any", &parts[..], None),
                Some(Form::Bulk { part, count }) => ("bulk", &[*part][..], Some(count)),
                Some(Form::UponError { body, handler }) => {
                    ("upon_error", &[*body, *handler][..], None)
                }
                Some(Form::Constrain(inner)) => ("constrain", &[inner.body][..], None),
            };
            name += word;
            name += "(";
            first = true;
            let close = extra.map_or(")".into(), |count| format!(", {count})"));
            open.push((parts.iter().take(ENOUGH).rev().copied().collect(), close));
        }
        name
    }
}
