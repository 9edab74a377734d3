//! Just enough of SQLite's tokens to split a script, and to find its names and numbers.

use std::borrow::Cow;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a bare name.
    Word,
    /// A name or a string, in any of SQLite's quotes.
    Quoted,
    Number,
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub start: usize,
    pub text: &'a str,
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| text.eq_ignore_ascii_case(self.text))
    }

    /// The name that it could be.
    pub fn name(&self) -> Option<Cow<'a, str>> {
        match self.kind {
            Kind::Word => Some(self.text.into()),
            Kind::Quoted => {
                let (quote, inside) = (&self.text[..1], self.text.get(1..self.text.len() - 1)?);
                match quote {
                    "[" => self.text.ends_with(']').then(|| inside.into()),
                    // With an odd number of quotes, it never ends.
                    _ if self.text.matches(quote).count() % 2 == 1 => None,
                    _ => Some(inside.replace(&quote.repeat(2), quote).into()),
                }
            }
            _ => None,
        }
    }
}

/// Without spaces and comments.
pub fn scan(sql: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(first) = sql[start..].chars().next() {
        let rest = &sql[start..];
        let through = |from: usize, end: &str| {
            rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
        };
        let (kind, length) = match first {
            _ if first.is_ascii_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
            _ if rest.starts_with("--") => (None, through(2, "\n")),
            _ if rest.starts_with("/*") => (None, through(2, "*/")),
            '[' => (Some(Kind::Quoted), through(1, "]")),
            '\'' | '"' | '`' => {
                let mut end = through(1, &rest[..1]);
                while rest[end..].starts_with(first) {
                    end = through(end + 1, &rest[..1]);
                }
                (Some(Kind::Quoted), end)
            }
            _ if rest
                .strip_prefix('.')
                .unwrap_or(rest)
                .starts_with(|c: char| c.is_ascii_digit()) =>
            {
                (Some(Kind::Number), number_length(rest))
            }
            _ if is_word(first) => {
                (Some(Kind::Word), rest.find(|c| !is_word(c)).unwrap_or(rest.len()))
            }
            _ => (Some(Kind::Symbol), 1),
        };
        tokens.extend(kind.map(|kind| Token { kind, start, text: &rest[..length] }));
        start += length;
    }
    tokens
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii()
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let continues = |at: &usize| match bytes[*at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E') && !text.starts_with("0x"),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'),
    };
    (0..bytes.len()).take_while(continues).count()
}

/// The tokens that are in no parentheses, and their places.
pub fn outside<'a, 'b>(tokens: &'a [Token<'b>]) -> impl Iterator<Item = (usize, &'a Token<'b>)> {
    let mut depth = 0;
    tokens.iter().enumerate().filter(move |(_, token)| {
        depth += i64::from(token.text == "(") - i64::from(token.text == ")");
        depth == 0
    })
}

/// If a parenthesis opens at `open`, the place where it closes.
pub fn closing(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let from = tokens.get(open..).filter(|from| from.first().is_some_and(|t| t.text == "("))?;
    outside(from).next().map(|(at, _)| open + at)
}

/// Splits a list at its own commas.
pub fn items<'a, 'b>(list: &'a [Token<'b>]) -> Vec<&'a [Token<'b>]> {
    let commas = outside(list).filter(|(_, token)| token.text == ",").map(|(at, _)| at);
    let mut start = 0;
    commas
        .chain([list.len()])
        .map(|end| &list[std::mem::replace(&mut start, end + 1)..end])
        .collect()
}

/// A statement's tokens from its verb on, past any `WITH`.
pub fn main_clause<'a, 'b>(tokens: &'a [Token<'b>]) -> &'a [Token<'b>] {
    let verbs = ["SELECT", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE"];
    let verb = outside(tokens).find(|(_, token)| token.is_any(&verbs));
    &tokens[verb.map_or(tokens.len(), |(at, _)| at)..]
}

pub fn writes(tokens: &[Token<'_>]) -> bool {
    main_clause(tokens).first().is_some_and(|verb| !verb.is_any(&["SELECT", "VALUES"]))
}
