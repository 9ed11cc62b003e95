//! A JSON value as a piece of its document. No tree is built: each look inside reads the piece again.

use std::borrow::Cow;

use jiter::{Jiter, JiterResult, Peek};

/// The text of one value, with no space around it. `jiter` refuses one that nests more than 200 levels deep.
#[derive(Clone, Copy)]
pub struct Node<'a>(&'a str);

impl<'a> Node<'a> {
    /// The value that a text starts with. As in Flink, what follows it is not read.
    pub fn parse(text: &'a str) -> JiterResult<Self> {
        let mut json = Jiter::new(text.as_bytes());
        let peek = json.peek()?;
        let node = Node::next(text, &mut json, peek)?;
        let is_closed = node.0.ends_with(['}', ']', '"']);
        if !is_closed && !text[json.current_index()..].starts_with(|ch: char| ch.is_ascii_whitespace()) {
            json.finish()?;
        }
        Ok(node)
    }

    /// The object that a text starts with and the value of one of its keys, in one pass. Of equal keys, the last counts.
    pub fn parse_object(text: &'a str, key: &str) -> JiterResult<(Self, Option<Self>)> {
        let (mut json, mut found) = (Jiter::new(text.as_bytes()), None);
        let mut next = json.next_object()?.map(|name| name == key);
        while let Some(is_wanted) = next {
            let peek = json.peek()?;
            let value = Node::next(text, &mut json, peek)?;
            found = is_wanted.then_some(value).or(found);
            next = json.next_key()?.map(|name| name == key);
        }
        Ok((Node(text[..json.current_index()].trim_ascii_start()), found))
    }

    /// For text that weir wrote as JSON itself.
    pub fn written(text: &'a str) -> Self {
        Node(text)
    }

    fn next(text: &'a str, json: &mut Jiter, peek: Peek) -> JiterResult<Self> {
        let start = json.current_index();
        json.known_skip(peek)?;
        Ok(Node(&text[start..json.current_index()]))
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_scalar(self) -> bool {
        !self.is_object() && !self.is_array()
    }

    pub fn is_number(self) -> bool {
        self.0.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    /// The characters of a string.
    pub fn string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !inner.contains('\\') {
            return Some(Cow::Borrowed(inner));
        }
        Jiter::new(self.0.as_bytes()).next_str().ok().map(|text| Cow::Owned(text.to_owned()))
    }

    /// The elements of an array; none for other values.
    pub fn elements(self) -> impl Iterator<Item = Node<'a>> {
        let mut json = Jiter::new(self.0.as_bytes());
        let mut next = self.is_array().then(|| json.next_array().ok()?).flatten();
        std::iter::from_fn(move || {
            let element = Node::next(self.0, &mut json, next.take()?).ok()?;
            next = json.array_step().ok()?;
            Some(element)
        })
    }

    /// The keys and values of an object, in their order; none for other values.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Node<'a>)> {
        // A key without escapes lies in the text, and so may outlive the parser's next step.
        let kept = move |key: &str| {
            let start = (key.as_ptr() as usize).wrapping_sub(self.0.as_ptr() as usize);
            let in_place = self.0.get(start..).and_then(|rest| rest.get(..key.len()));
            in_place.map_or_else(|| Cow::Owned(key.to_owned()), Cow::Borrowed)
        };
        let mut json = Jiter::new(self.0.as_bytes());
        let mut next = self.is_object().then(|| json.next_object().ok()?.map(kept)).flatten();
        std::iter::from_fn(move || {
            let (key, peek) = (next.take()?, json.peek().ok()?);
            let value = Node::next(self.0, &mut json, peek).ok()?;
            next = json.next_key().ok()?.map(kept);
            Some((key, value))
        })
    }

    /// The value of an object's key.
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.is_object().then(|| Node::parse_object(self.0, key).ok()?.1)?
    }

    /// The elements of an array or the values of an object.
    pub fn children(self) -> impl Iterator<Item = Node<'a>> {
        self.elements().chain(self.members().map(|(_, value)| value))
    }
}
