//! Matches the names of columns to those of fields, and finds a misspelt one, whose field would else be `None` or its
//! default in every record.

/// The same for `Unit Price`, `unit_price` and `unitPrice`.
pub(crate) fn essence(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Refuses a column that no field reads if its name is one slip away from a field that has no column.
pub(crate) fn check_spelling(columns: &[String], fields: &[&str], holder: &str) -> Result<(), String> {
    for field in fields.iter().filter(|field| !columns.iter().any(|column| column == *field)) {
        let field_words = words(field);
        let mut unread = columns.iter().filter(|column| !fields.contains(&column.as_str()));
        if let Some(column) = unread.find(|column| is_near_miss(&words(column), &field_words)) {
            return Err(format!(
                "the field `{field}` has no column, and {holder} has {column:?}, which no field reads; correct the \
                 spelling or add `#[serde(alias = {column:?})]`, or if it is another column, give it a field of its own"
            ));
        }
    }
    Ok(())
}

/// The same for `Unit Price`, `unit_price` and `unitPrice`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lowercase) = (String::new(), false);
    for character in name.chars() {
        if follows_lowercase && character.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = character.is_lowercase();
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn is_near_miss(one: &[String], other: &[String]) -> bool {
    if one.len() == other.len() {
        let mut differing = one.iter().zip(other).filter(|(one, other)| one != other);
        return differing.next().is_some_and(|(one, other)| is_slip(one, other)) && differing.next().is_none();
    }
    // A letter that stands alone is meant, as in `price` and `price_b`.
    one.iter().chain(other).all(|word| word.chars().count() > 1) && is_slip(&one.concat(), &other.concat())
}

/// Short words such as `id` and `ip` differ by one letter on purpose, and so do `height` and `weight`, or numbered ones.
fn is_slip(one: &str, other: &str) -> bool {
    let digits = |word: &str| word.matches(char::is_numeric).collect::<String>();
    let length = one.chars().count().max(other.chars().count());
    one.chars().next() == other.chars().next()
        && digits(one) == digits(other)
        && strsim::osa_distance(one, other) == 1
        // Two letters that have changed places are a slip even in a short word.
        && (length >= 5 || length == 4 && strsim::levenshtein(one, other) == 2)
}
