//! The hosts that a repository's packages come from.

use std::path::Path;

use super::python::REQUIREMENTS;
use crate::base::process::Vars;
use crate::base::text::file;
use crate::config::sandbox::is_domain;

const LOCK_FILE_LIMIT: u64 = 32 << 20;
const MOST_DOMAINS: usize = 30;

struct Ecosystem {
    /// Any one shows that the repository uses it.
    manifests: &'static [&'static str],
    public: &'static [&'static str],
    /// These may name another registry, as may the manifests.
    settings: &'static [&'static str],
    variables: &'static [&'static str],
}

const ECOSYSTEMS: [Ecosystem; 8] = [
    Ecosystem {
        manifests: &["package.json"],
        public: &["registry.npmjs.org", "registry.yarnpkg.com"],
        settings: &[".npmrc", ".yarnrc", ".yarnrc.yml", "package-lock.json", "yarn.lock"],
        variables: &["npm_config_registry", "NPM_CONFIG_REGISTRY", "YARN_NPM_REGISTRY_SERVER"],
    },
    Ecosystem {
        manifests: &[
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "Pipfile",
            "requirements.txt",
            "requirements/base.txt",
        ],
        public: &["pypi.org", "files.pythonhosted.org"],
        settings: &REQUIREMENTS,
        variables: &["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX"],
    },
    Ecosystem {
        manifests: &["Cargo.toml"],
        public: &["index.crates.io", "static.crates.io"],
        settings: &[".cargo/config.toml"],
        variables: &[],
    },
    Ecosystem {
        manifests: &["go.mod"],
        public: &["proxy.golang.org", "sum.golang.org"],
        settings: &[],
        variables: &["GOPROXY"],
    },
    Ecosystem {
        manifests: &["Gemfile.lock"],
        public: &["rubygems.org", "index.rubygems.org"],
        settings: &[],
        variables: &[],
    },
    Ecosystem {
        manifests: &["composer.lock"],
        public: &["repo.packagist.org"],
        settings: &[],
        variables: &[],
    },
    Ecosystem {
        manifests: &["pom.xml", "gradlew"],
        public: &["repo.maven.apache.org", "repo1.maven.org"],
        settings: &[],
        variables: &[],
    },
    Ecosystem { manifests: &["mix.lock"], public: &["repo.hex.pm"], settings: &[], variables: &[] },
];

/// The public registries of its languages, and those that its files or `vars` name.
pub fn domains(checkout: &Path, vars: &Vars) -> Vec<String> {
    let mut domains: Vec<String> = Vec::new();
    for used in ECOSYSTEMS.iter().filter(|it| it.manifests.iter().any(|name| checkout.join(name).is_file())) {
        let files = used.manifests.iter().chain(used.settings);
        let texts: Vec<_> =
            files.filter_map(|name| file::read_text(&checkout.join(name), LOCK_FILE_LIMIT).ok()).collect();
        let lines = texts.iter().flat_map(|text| registry_lines(text));
        let named = lines.chain(used.variables.iter().filter_map(|name| vars.get(name))).flat_map(hosts);
        for domain in used.public.iter().map(|name| name.to_string()).chain(named) {
            if !domains.contains(&domain) && domains.len() < MOST_DOMAINS {
                domains.push(domain);
            }
        }
    }
    domains
}

/// The lines whose key, option or TOML table is about a registry.
fn registry_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_source = false;
    text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])).filter(move |line| {
        if line.starts_with('[') {
            is_in_source = ["source", "index", "registries"].iter().any(|word| line.contains(word));
        }
        let key = line.split_once("http").map_or(String::new(), |(key, _)| key.to_lowercase());
        let ends = ["registry", "registryserver", "index-url", "resolved", "find-links"];
        let key = key.trim_end_matches(|c: char| !c.is_alphabetic());
        is_in_source || key == "-i" || ends.iter().any(|end| key.ends_with(end))
    })
}

fn hosts(line: &str) -> impl Iterator<Item = String> {
    let addresses =
        line.split([' ', '"', '\'', ',', '|']).filter_map(|word| Some(&word[word.find("http")?..]));
    addresses
        .filter_map(|address| url::Url::parse(address).ok()?.domain().map(String::from))
        .filter(|host| is_domain(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_registrys_address_becomes_a_domain() {
        let text = "# registry=https://a.example\n@acme:registry=https://me:pw@B.example:8080/npm/\n\
                    \"homepage\": \"https://c.example/registry\"\n-i https://d.example/simple\n\
                    [[tool.uv.index]]\nurl = \"https://e.example\"\n[project.urls]\nurl = \"https://f.example\"";
        assert_eq!(
            Vec::from_iter(registry_lines(text).flat_map(hosts)),
            ["b.example", "d.example", "e.example"]
        );
    }
}
