//! Finds the brackets and keys of a JSON text, without reading its strings. It does not validate.

#[derive(Debug, PartialEq)]
pub(super) enum Token {
    Open,
    Close,
    /// A colon. The key's opening quote stands at `from`.
    Key {
        from: usize,
    },
    /// The byte after a backslash.
    Escape(u8),
}

/// Calls `each` with every token and its place. `None` if `each` gives up, or the text ends inside a string.
#[inline(always)]
pub(super) fn walk(json: &[u8], mut each: impl FnMut(Token, usize) -> Option<()>) -> Option<()> {
    let mut at = 0;
    let mut from = 0;
    while let Some(byte) = json.get(at) {
        match byte {
            b'"' => {
                from = at;
                loop {
                    at += 1 + memchr::memchr2(b'"', b'\\', json.get(at + 1..)?)?;
                    if json[at] == b'"' {
                        break;
                    }
                    at += 1;
                    each(Token::Escape(*json.get(at)?), at)?;
                }
            }
            b':' => each(Token::Key { from }, at)?,
            b'{' | b'[' => each(Token::Open, at)?,
            b'}' | b']' => each(Token::Close, at)?,
            _ => {}
        }
        at += 1;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(json: &str) -> Option<Vec<Token>> {
        let mut tokens = Vec::new();
        walk(json.as_bytes(), |token, _| {
            tokens.push(token);
            Some(())
        })?;
        Some(tokens)
    }

    #[test]
    fn punctuation_and_escaped_quotes_in_a_string_are_no_structure() {
        use Token::*;
        let expected = vec![Open, Key { from: 1 }, Open, Escape(b'"'), Escape(b'\\'), Close, Close];
        assert_eq!(tokens(r#"{"a:": ["}\"[\\"]}"#), Some(expected));
        assert_eq!([tokens(r#"{"a"#), tokens(r#"{"a\"#)], [None, None]);
    }
}
