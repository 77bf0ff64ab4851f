import "reflect-metadata";
import { KeyObject, type webcrypto } from "node:crypto";
import { createSecureContext, type SecureContext } from "node:tls";
import * as x509 from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;

export interface Authority {
  /** PEM, for NODE_EXTRA_CA_CERTS. */
  certificate: string;
  contextFor(host: string): Promise<SecureContext>;
}

/** A throw-away certificate authority. Its key never leaves this process. */
export async function createAuthority(): Promise<Authority> {
  const newKeys = () => crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const [own, hosts] = await Promise.all([newKeys(), newKeys()]);
  const common = {
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + 30 * DAY_MS),
    signingAlgorithm: ALGORITHM,
  };
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...common,
    name: "CN=Chirograph sandbox",
    keys: own,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  const key = KeyObject.from(hosts.privateKey as webcrypto.CryptoKey).export({
    type: "pkcs8",
    format: "pem",
  });

  const certify = async (host: string) => {
    const certificate = await x509.X509CertificateGenerator.create({
      ...common,
      subject: "CN=Sandbox host",
      issuer: root.subject,
      publicKey: hosts.publicKey,
      signingKey: own.privateKey,
      extensions: [new x509.SubjectAlternativeNameExtension([{ type: "dns", value: host }])],
    });
    return createSecureContext({ key, cert: certificate.toString("pem") });
  };
  const contexts = new Map<string, Promise<SecureContext>>();
  return {
    certificate: root.toString("pem"),
    contextFor(host) {
      const context = contexts.get(host) ?? certify(host);
      contexts.set(host, context);
      return context;
    },
  };
}
