//! How the database's TLS certificate is verified.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate};

use crate::base::text::file;
use crate::config::FILE_LIMIT;

#[derive(PartialEq)]
pub enum Trust {
    /// What `prefer` and `require` mean in every PostgreSQL client: encrypted, with no check of the certificate.
    Anyone,
    System,
    File(PathBuf),
}

impl Trust {
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = |roots| Arc::new(Verifier { algorithms, roots });
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = match self {
            Trust::Anyone => builder.dangerous().with_custom_certificate_verifier(verifier(None)),
            Trust::System => builder.with_platform_verifier()?,
            Trust::File(path) => {
                let roots = roots(path).with_context(|| format!("`sslrootcert` {}", path.display()))?;
                builder.dangerous().with_custom_certificate_verifier(verifier(Some(roots)))
            }
        };
        let mut config = builder.with_no_client_auth();
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

/// The fix for a certificate that `psql` may accept and the worker does not.
pub fn advice(error: &str) -> Option<&'static str> {
    if error.contains("not valid for name") {
        Some(
            "connect by a name in the certificate's subjectAltName, or reissue it with one; unlike psql, \
             the worker checks the name with `verify-ca` and `sslrootcert` too, and ignores the CN",
        )
    } else if ["UnsupportedCertVersion", "CaUsedAsEndEntity"].iter().any(|cause| error.contains(cause)) {
        Some(
            "give the server's own certificate as `sslrootcert`, or reissue it as X.509 v3 with a \
             subjectAltName and basicConstraints=CA:FALSE",
        )
    } else {
        None
    }
}

#[derive(Debug)]
struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
}

fn roots(path: &Path) -> Result<Roots> {
    let certificates: Vec<_> =
        CertificateDer::pem_slice_iter(&file::read_bytes(path, FILE_LIMIT)?).flatten().collect();
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates.iter().cloned());
    ensure!(!store.is_empty(), "it holds no certificate in PEM form");
    Ok(Roots { certificates, store })
}

/// Even without roots it checks that the server has its certificate's key, on which channel binding relies.
#[derive(Debug)]
struct Verifier {
    algorithms: WebPkiSupportedAlgorithms,
    roots: Option<Roots>,
}

/// Unlike rustls, this reads X.509 v1 too.
fn fields(certificate: &CertificateDer) -> Result<TbsCertificate, CertificateError> {
    Ok(Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?.tbs_certificate)
}

fn public_key(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    Ok(fields(certificate)?
        .subject_public_key_info
        .to_der()
        .map_err(|_| CertificateError::BadEncoding)?
        .into())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match &self.roots {
            None => {}
            // The operator named this very certificate, so it needs no issuer and no name.
            Some(roots) if roots.certificates.iter().any(|trusted| trusted[..] == certificate[..]) => {
                let expiry = fields(certificate)?.validity.not_after.to_unix_duration();
                if expiry.as_secs() < now.as_secs() {
                    return Err(CertificateError::Expired.into());
                }
            }
            Some(Roots { store, .. }) => {
                let parsed = ParsedCertificate::try_from(certificate)?;
                verify_server_cert_signed_by_trust_anchor(&parsed, store, chain, now, self.algorithms.all)?;
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        // In TLS 1.2 a scheme does not name the curve, so it stands for several algorithms.
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok()) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &public_key(certificate)?,
            signed,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
