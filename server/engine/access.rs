//! Who is calling, and what they may do. Every public method of the engine checks it, so that no
//! door can forget to.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::{Mutex, RwLock};
use tabledock::{
    Result, bail, error,
    protocol::{
        CreateToken, EVERYTHING, Grants, Level, ListTokens, NewToken, RevokeToken, TokenInfo,
        TokenList, check_name,
    },
};

use super::Engine;
use crate::store::catalog::Catalog;

#[derive(Clone)]
pub struct Caller(Option<Arc<Token>>);

struct Token {
    info: TokenInfo,
    revoked: AtomicBool,
}

impl Caller {
    /// The daemon itself, or anyone at all where it serves without tokens.
    pub const OWNER: Self = Self(None);

    pub fn can(&self, level: Level, collection: &str) -> bool {
        self.0.as_ref().is_none_or(|token| {
            let covers =
                |granted: &str| granted == EVERYTHING || granted.eq_ignore_ascii_case(collection);
            token.info.grants.iter().any(|(granted, held)| *held >= level && covers(granted))
        })
    }

    pub fn require(&self, level: Level, collection: &str) -> Result<()> {
        self.check_not_revoked()?;
        match &self.0 {
            Some(token) if !self.can(level, collection) => {
                let scope = if collection == EVERYTHING {
                    "all collections".to_owned()
                } else {
                    format!("the collection {collection:?}")
                };
                bail!(
                    Denied,
                    "this needs {level} access to {scope}, which the token {:?} doesn't have",
                    token.info.name
                )
            }
            _ => Ok(()),
        }
    }

    /// For work that has no collection yet.
    pub fn require_anywhere(&self, level: Level) -> Result<()> {
        let best = self
            .0
            .as_ref()
            .and_then(|token| token.info.grants.iter().max_by_key(|(_, held)| **held));
        self.require(level, best.map_or(EVERYTHING, |(collection, _)| collection))
    }

    /// For a stream that has been open a while.
    pub fn check_not_revoked(&self) -> Result<()> {
        match &self.0 {
            Some(token) if token.revoked.load(Relaxed) => {
                bail!(Unauthenticated, "the token {:?} was revoked", token.info.name)
            }
            _ => Ok(()),
        }
    }
}

pub struct Tokens {
    by_hash: RwLock<HashMap<String, Arc<Token>>>,
    /// Held while the catalog is written, which checking a token must not wait for.
    changing: Mutex<()>,
}

/// A secret has 256 random bits, so a plain hash is as good as a slow one.
fn hash(secret: &str) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, secret.as_bytes()))
}

impl Tokens {
    pub fn load(catalog: &Catalog) -> Result<Self> {
        let tokens = catalog
            .tokens()?
            .into_iter()
            .map(|(hash, info)| (hash, Token { info, revoked: false.into() }.into()));
        Ok(Self { by_hash: RwLock::new(tokens.collect()), changing: Mutex::default() })
    }

    fn named(&self, name: &str) -> Option<(String, Arc<Token>)> {
        let tokens = self.by_hash.read();
        tokens
            .iter()
            .find(|(_, token)| token.info.name.eq_ignore_ascii_case(name))
            .map(|(hash, token)| (hash.clone(), token.clone()))
    }
}

impl Engine {
    pub fn authenticate(&self, secret: Option<&str>) -> Result<Caller> {
        match secret {
            _ if !self.settings.needs_tokens => Ok(Caller::OWNER),
            None => bail!(
                Unauthenticated,
                "this daemon needs a token: send the header \"authorization: Bearer TOKEN\", or set TABLEDOCK_TOKEN"
            ),
            Some(secret) => match self.tokens.by_hash.read().get(&hash(secret)) {
                Some(token) => Ok(Caller(Some(token.clone()))),
                None => bail!(Unauthenticated, "the token is unknown, or was revoked"),
            },
        }
    }

    /// Makes an admin token if there is none, or if `another` is wanted. Returns its secret.
    pub fn first_admin_token(&self, another: bool) -> Result<Option<String>> {
        let is_admin =
            |token: &Arc<Token>| token.info.grants.get(EVERYTHING) == Some(&Level::Admin);
        if !another && self.tokens.by_hash.read().values().any(is_admin) {
            return Ok(None);
        }
        let mut names = std::iter::once("admin".to_owned())
            .chain((2..).map(|number| format!("admin-{number}")));
        let name = names.find(|name| self.tokens.named(name).is_none()).unwrap_or_default();
        let grants = Grants::from([(EVERYTHING.to_owned(), Level::Admin)]);
        self.create_token(&Caller::OWNER, CreateToken { name, grants }).map(|made| Some(made.token))
    }

    pub fn create_token(&self, caller: &Caller, request: CreateToken) -> Result<NewToken> {
        caller.require(Level::Admin, EVERYTHING)?;
        let CreateToken { name, grants } = request;
        check_name("token", &name)?;
        grants
            .keys()
            .filter(|name| *name != EVERYTHING)
            .try_for_each(|name| check_name("collection", name))?;
        if grants.is_empty() {
            bail!(Invalid, "a token needs at least one grant, such as {{\"crm\": \"write\"}}");
        }
        let _one_at_a_time = self.tokens.changing.lock();
        if self.tokens.named(&name).is_some() {
            bail!(
                AlreadyExists,
                "there is a token named {name:?} already: revoke it, or choose another name"
            );
        }
        let secret = format!("tdk_{}", hex::encode(rand::random::<[u8; 32]>()));
        let info = TokenInfo { name: name.clone(), grants: grants.clone() };
        self.catalog.add_token(&hash(&secret), &info)?;
        self.tokens
            .by_hash
            .write()
            .insert(hash(&secret), Token { info, revoked: false.into() }.into());
        tracing::info!(name, "made a token");
        Ok(NewToken { name, grants, token: secret })
    }

    pub fn revoke_token(&self, caller: &Caller, request: RevokeToken) -> Result<TokenInfo> {
        caller.require(Level::Admin, EVERYTHING)?;
        let _one_at_a_time = self.tokens.changing.lock();
        let (hash, token) = self
            .tokens
            .named(&request.name)
            .ok_or_else(|| error!(NotFound, "there is no token named {:?}", request.name))?;
        self.catalog.remove_token(&hash)?;
        token.revoked.store(true, Relaxed);
        self.tokens.by_hash.write().remove(&hash);
        self.feed.wake_subscribers();
        tracing::info!(name = token.info.name, "revoked a token");
        Ok(token.info.clone())
    }

    pub fn list_tokens(&self, caller: &Caller, _: ListTokens) -> Result<TokenList> {
        caller.require(Level::Admin, EVERYTHING)?;
        let mut tokens: Vec<_> =
            self.tokens.by_hash.read().values().map(|token| token.info.clone()).collect();
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(TokenList { tokens })
    }
}
