//! Rewrites a regular expression from Java's syntax to that of Rust's engines.

use std::fmt::Write;

/// The characters that end a line in Java.
pub const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const LINE_END: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const MAX_NESTING: usize = 60;

/// Java's names for classes. Those of POSIX hold only ASCII.
const NAMED_CLASSES: [(&str, &str); 20] = [
    ("Lower", "a-z"),
    ("Upper", "A-Z"),
    ("ASCII", "[:ascii:]"),
    ("Alpha", "a-zA-Z"),
    ("Digit", "0-9"),
    ("Alnum", "a-zA-Z0-9"),
    ("Punct", "[:punct:]"),
    ("Graph", "[:graph:]"),
    ("Print", "[:print:]"),
    ("Blank", r"\x20\t"),
    ("Cntrl", "[:cntrl:]"),
    ("XDigit", "0-9a-fA-F"),
    ("Space", r"\x20\t-\r"),
    ("LD", r"\p{L}\p{Nd}"),
    ("javaLowerCase", r"\p{Lowercase}"),
    ("javaUpperCase", r"\p{Uppercase}"),
    ("javaLetter", r"\p{L}"),
    ("javaDigit", r"\p{Nd}"),
    ("javaLetterOrDigit", r"\p{L}\p{Nd}"),
    ("javaWhitespace", r"[\p{White_Space}\x1C-\x1F&&[^\x85\xA0\x{2007}\x{202F}]]"),
];

/// Why a pattern cannot be used.
pub enum Problem {
    Invalid(String),
    /// Java would take it.
    Unsupported(String),
}

type Step<T = ()> = Result<T, Problem>;

fn invalid<T>(why: &str) -> Step<T> {
    Err(Problem::Invalid(why.into()))
}

pub struct Translation {
    pub source: String,
    pub backtracks: bool,
}

/// Unless `final_line_end` is set, the result is right only for texts that do not end in a line break.
pub fn translate(pattern: &str, final_line_end: bool) -> Step<Translation> {
    let out = Translation { source: String::new(), backtracks: false };
    let mut translator = Translator { rest: pattern, out, final_line_end, groups: Vec::new(), quoting: false };
    translator.sequence(Flags::default(), 0)?;
    Ok(translator.out)
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    unicode_case: bool,
    unicode_classes: bool,
    dot_all: bool,
    multiline: bool,
    unix_lines: bool,
    comments: bool,
}

/// What an escape, or a plain character, stands for.
enum Atom {
    Char(char),
    /// Anything else, already translated.
    Source(String),
}

struct Translator<'a> {
    rest: &'a str,
    out: Translation,
    final_line_end: bool,
    /// The name of each group so far, empty if it has none.
    groups: Vec<&'a str>,
    /// Whether this is between `\Q` and `\E`.
    quoting: bool,
}

impl<'a> Translator<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        chars.next().inspect(|_| self.rest = chars.as_str())
    }

    fn until(&mut self, end: char) -> Step<&'a str> {
        let Some((inside, rest)) = self.rest.split_once(end) else { return invalid(&format!("`{end}` is missing")) };
        self.rest = rest;
        Ok(inside)
    }

    /// The next character that counts. While `quoting`, it stands for itself.
    fn next(&mut self, flags: Flags) -> Option<char> {
        loop {
            if self.eat(if self.quoting { r"\E" } else { r"\Q" }) {
                self.quoting = !self.quoting;
                continue;
            }
            match self.take()? {
                '#' if flags.comments && !self.quoting => self.rest = self.rest.trim_start_matches(|ch| ch != '\n'),
                ch if flags.comments && !self.quoting && ch.is_ascii_whitespace() => {}
                ch => return Some(ch),
            }
        }
    }

    fn emit(&mut self, source: &str) {
        self.out.source.push_str(source);
    }

    fn emit_char(&mut self, ch: char) {
        match ch.is_ascii_alphanumeric() {
            true => self.out.source.push(ch),
            false => _ = write!(self.out.source, r"\x{{{:X}}}", u32::from(ch)),
        }
    }

    /// Translates up to the end of the pattern, or of the group that `depth` says is open.
    fn sequence(&mut self, mut flags: Flags, depth: usize) -> Step {
        while let Some(ch) = self.next(flags) {
            match ch {
                _ if self.quoting => self.atom(Atom::Char(ch), flags),
                '\\' => self.escape(flags).map(|atom| self.atom(atom, flags))?,
                '[' => self.class(flags, depth + 1)?,
                '(' => self.group(&mut flags, depth + 1)?,
                ')' if depth == 0 => return invalid("a `)` closes no group"),
                ')' => return Ok(()),
                '|' => self.emit("|"),
                '*' | '+' | '?' | '{' => self.quantifier(ch)?,
                '.' if flags.dot_all => self.emit("(?s:.)"),
                '.' => self.emit(&format!("[^{}]", if flags.unix_lines { r"\n" } else { LINE_END })),
                '^' | '$' if flags.multiline => self.line_edge(ch, flags),
                '^' => self.emit(r"\A"),
                '$' => {
                    let end = self.end_of_text();
                    self.emit(&end);
                }
                _ => self.atom(Atom::Char(ch), flags),
            }
        }
        if depth == 0 { Ok(()) } else { invalid("a group is not closed") }
    }

    fn atom(&mut self, atom: Atom, flags: Flags) {
        match atom {
            Atom::Char(ch) if flags.ignore_case && !flags.unicode_case && !ch.is_ascii() => {
                self.emit(&format!("(?-i:{ch})"))
            }
            Atom::Char(ch) => self.emit_char(ch),
            Atom::Source(source) => self.emit(&source),
        }
    }

    fn line_edge(&mut self, edge: char, flags: Flags) {
        // In Java, no line starts after the line break that ends the text.
        let guarded = edge == '^' && self.final_line_end;
        let (mode, guard) = (if flags.unix_lines { "" } else { "R" }, if guarded { r"(?!\z)" } else { "" });
        self.out.backtracks |= guarded;
        self.emit(&format!("(?m{mode}:{edge}{guard})"));
    }

    fn end_of_text(&mut self) -> String {
        self.out.backtracks |= self.final_line_end;
        if self.final_line_end { format!(r"(?=(?:\r\n|(?!(?<=\r)\n)[{LINE_END}])?\z)") } else { r"\z".into() }
    }

    fn quantifier(&mut self, first: char) -> Step {
        self.out.source.push(first);
        if first == '{' {
            let bounds = self.until('}')?;
            let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
            if least.parse::<u32>().is_err() || !most.bytes().all(|byte| byte.is_ascii_digit()) {
                return invalid("`{` must start a count, as in {2} or {2,5}");
            }
            self.out.source.extend([bounds, "}"]);
        }
        if self.eat("?") {
            self.emit("?");
        } else if self.eat("+") {
            self.out.backtracks = true;
            self.emit("+");
        }
        if self.rest.starts_with(['*', '+', '?']) { invalid("a quantifier follows another") } else { Ok(()) }
    }

    /// What follows a `(`. One that only sets flags changes those of the group around it.
    fn group(&mut self, outer: &mut Flags, depth: usize) -> Step {
        check_depth(depth)?;
        let mut flags = *outer;
        if let Some(opening) = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|opening| self.eat(opening)) {
            self.out.backtracks = true;
            self.out.source.extend(["(", opening]);
        } else if self.eat("?<") {
            let name = self.until('>')?;
            self.groups.push(name);
            self.emit("(");
        } else if self.eat("?") {
            let has_body = self.flags(&mut flags)?;
            self.emit(if flags.ignore_case { "(?i" } else { "(?-i" });
            self.emit(if has_body { ":" } else { ")" });
            if !has_body {
                *outer = flags;
                return Ok(());
            }
        } else {
            self.groups.push("");
            self.emit("(");
        }
        self.sequence(flags, depth)?;
        self.emit(")");
        Ok(())
    }

    /// Reads flags such as `is-m`, and says whether a group's body follows them.
    fn flags(&mut self, flags: &mut Flags) -> Step<bool> {
        let mut on = true;
        loop {
            match self.take() {
                Some('-') => on = false,
                Some('i') => flags.ignore_case = on,
                Some('u') => flags.unicode_case = on,
                Some('U') => (flags.unicode_classes, flags.unicode_case) = (on, on),
                Some('s') => flags.dot_all = on,
                Some('m') => flags.multiline = on,
                Some('d') => flags.unix_lines = on,
                Some('x') => flags.comments = on,
                Some(end @ (':' | ')')) => return Ok(end == ':'),
                _ => return invalid("`(?` starts no known kind of group"),
            }
        }
    }

    /// What follows a `[`.
    fn class(&mut self, flags: Flags, depth: usize) -> Step {
        check_depth(depth)?;
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.emit(opening);
        let (start, mut may_start_range, mut ends_range) = (self.out.source.len(), false, false);
        while let Some(ch) = self.next(flags) {
            let atom = match ch {
                _ if self.quoting => Atom::Char(ch),
                ']' if self.out.source.len() > start => {
                    self.emit("]");
                    return Ok(());
                }
                '[' => self.class(flags, depth + 1).map(|()| Atom::Source(String::new()))?,
                '&' if self.eat("&") => Atom::Source("&&".into()),
                '-' if may_start_range && !self.rest.starts_with(['[', ']']) => {
                    self.emit("-");
                    (may_start_range, ends_range) = (false, true);
                    continue;
                }
                '\\' => self.escape(flags)?,
                _ => Atom::Char(ch),
            };
            (may_start_range, ends_range) = (matches!(atom, Atom::Char(_)) && !ends_range, false);
            self.atom(atom, Flags::default());
        }
        invalid("a `[` is not closed")
    }

    /// What follows a backslash.
    fn escape(&mut self, flags: Flags) -> Step<Atom> {
        let Some(ch) = self.take() else { return invalid("it ends in a backslash") };
        let class = |members: &str| format!("[{}{members}]", if ch.is_ascii_uppercase() { "^" } else { "" });
        Ok(Atom::Source(match ch {
            'd' | 'D' | 'w' | 'W' | 's' | 'S' if flags.unicode_classes => format!(r"\{ch}"),
            'd' | 'D' => class("0-9"),
            'w' | 'W' => class("a-zA-Z0-9_"),
            's' | 'S' => class(r"\x20\t-\r"),
            'h' | 'H' => class(r"\t\x{180E}\p{Zs}"),
            'v' | 'V' => class(&format!(r"\x0B\x0C{LINE_END}")),
            'p' | 'P' => class(&self.property()?),
            'R' => format!(r"(?:\r\n|[\x0B\x0C{LINE_END}])"),
            'A' | 'z' | 'b' | 'B' => format!(r"\{ch}"),
            'Z' => self.end_of_text(),
            'G' | 'k' | '1'..='9' => {
                self.out.backtracks = true;
                if ch == 'G' { r"\G".into() } else { format!(r"(?:\{})", self.referenced_group(ch)?) }
            }
            'X' | 'N' => return Err(Problem::Unsupported(format!(r"it has \{ch}"))),
            _ => return self.escaped_char(ch).map(Atom::Char),
        }))
    }

    fn escaped_char(&mut self, ch: char) -> Step<char> {
        let code = match ch {
            't' => Some(9),
            'n' => Some(10),
            'f' => Some(12),
            'r' => Some(13),
            'a' => Some(7),
            'e' => Some(27),
            'c' => self.take().map(|letter| u32::from(letter) ^ 64),
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                self.digits(self.rest.chars().take(most).take_while(|digit| digit.is_digit(8)).count(), 8)
            }
            'x' if self.eat("{") => u32::from_str_radix(self.until('}')?, 16).ok(),
            'x' => self.digits(2, 16),
            'u' => match self.digits(4, 16) {
                Some(high @ 0xD800..0xDC00) if self.eat(r"\u") => self
                    .digits(4, 16)
                    .and_then(|low| char::decode_utf16([high as u16, low as u16]).next()?.ok().map(u32::from)),
                Some(0xD800..0xE000) => return Err(Problem::Unsupported("it has half of a surrogate pair".into())),
                code => code,
            },
            _ => (!ch.is_ascii_alphabetic()).then_some(u32::from(ch)),
        };
        code.and_then(char::from_u32).ok_or_else(|| Problem::Invalid(format!(r"\{ch} starts no valid escape")))
    }

    fn digits(&mut self, count: usize, radix: u32) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok()
    }

    /// The members of the class that `\p` names.
    fn property(&mut self) -> Step<String> {
        let name =
            if self.eat("{") { self.until('}')?.into() } else { self.take().map(String::from).unwrap_or_default() };
        if let Some((_, members)) = NAMED_CLASSES.iter().find(|(known, _)| *known == name) {
            return Ok((*members).into());
        }
        if ["In", "java", "block=", "blk="].iter().any(|prefix| name.starts_with(prefix)) {
            return Err(Problem::Unsupported(format!(r"it has \p{{{name}}}; name a script, as in \p{{IsGreek}}")));
        }
        Ok(format!(r"\p{{{name}}}"))
    }

    /// The group that `\k<name>` or `\12` means. Digits count for as long as there is such a group.
    fn referenced_group(&mut self, first: char) -> Step<usize> {
        let Some(digit) = first.to_digit(10) else {
            let name = if self.eat("<") { self.until('>')? } else { "" };
            let found = self.groups.iter().position(|known| *known == name && !name.is_empty());
            return found.map_or_else(|| invalid(r"\k names no group"), |index| Ok(index + 1));
        };
        let mut group = digit as usize;
        while let Some(longer) = self.rest.chars().next().and_then(|ch| Some(group * 10 + ch.to_digit(10)? as usize))
            && longer <= self.groups.len()
        {
            group = longer;
            self.take();
        }
        Ok(group)
    }
}

fn check_depth(depth: usize) -> Step {
    if depth > MAX_NESTING { Err(Problem::Unsupported("it is nested too deeply".into())) } else { Ok(()) }
}
