//! Puts parentheses around lists of values that `sqlparser` cannot read without them.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}

fn ends_list(token: &Token) -> bool {
    use Keyword::{EXCEPT, FETCH, INTERSECT, LIMIT, OFFSET, ORDER, UNION};
    matches!(token, Token::RParen | Token::SemiColon)
        || matches!(keyword(token), UNION | EXCEPT | INTERSECT | ORDER | LIMIT | OFFSET | FETCH)
}

/// For the rows of `VALUES 1, 2`.
pub fn parenthesize_rows(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let beside = |token, at| TokenWithSpan::new(token, Span::new(at, at));
    let mut all: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    // Inside such a list, how many groups the current row has open.
    let mut depth: Option<usize> = None;
    for token in tokens {
        let Some(Span { end, .. }) = all.last().map(|last| last.span) else {
            all.push(token);
            continue;
        };
        match (&token.token, depth) {
            // Before anything but a literal, the word may be a column's name.
            (Token::Number(..) | Token::SingleQuotedString(_), None)
                if all.last().is_some_and(|last| keyword(&last.token) == Keyword::VALUES) =>
            {
                all.push(beside(Token::LParen, token.span.start));
                depth = Some(0);
            }
            (Token::Comma, Some(0)) => {
                let after = token.span.end;
                all.extend([beside(Token::RParen, end), token, beside(Token::LParen, after)]);
                continue;
            }
            (last, Some(0)) if ends_list(last) => {
                all.push(beside(Token::RParen, end));
                depth = None;
            }
            (Token::LParen | Token::LBracket, Some(open)) => depth = Some(open + 1),
            (Token::RParen | Token::RBracket, Some(open)) => depth = Some(open.saturating_sub(1)),
            _ => {}
        }
        all.push(token);
    }
    let closing = depth.and(all.last()).map(|last| beside(Token::RParen, last.span.end));
    all.extend(closing);
    all
}

/// Whether a query starts here with VALUES or a parenthesis.
fn is_other_query(tokens: &[TokenWithSpan]) -> bool {
    let opened = tokens.iter().take_while(|token| token.token == Token::LParen).count();
    let first = tokens.get(opened).map_or(Keyword::NoKeyword, |token| keyword(&token.token));
    first == Keyword::VALUES || (opened > 0 && matches!(first, Keyword::SELECT | Keyword::WITH))
}

/// After ANY or ALL, `sqlparser` reads only one expression or a SELECT. So a list gets a second pair of
/// parentheses, and any other query is selected from.
pub fn parenthesize_quantified(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut all, mut doubled) = (Vec::with_capacity(tokens.len()), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        let is_doubled = match (&tokens[..index], &token.token) {
            ([.., operator, word], Token::LParen) => {
                let compares = matches!(
                    operator.token,
                    Token::Eq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq
                );
                compares && matches!(keyword(&word.token), Keyword::ANY | Keyword::SOME | Keyword::ALL)
            }
            (_, Token::RParen) => doubled.pop().unwrap_or(false),
            _ => false,
        };
        doubled.extend((token.token == Token::LParen).then_some(is_doubled));
        all.extend(is_doubled.then(|| token.clone()));
        if is_doubled && token.token == Token::LParen && is_other_query(&tokens[index + 1..]) {
            let select_all = [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")];
            all.extend(select_all.map(|word| TokenWithSpan::new(word, token.span)));
        }
        all.push(token.clone());
    }
    all
}
