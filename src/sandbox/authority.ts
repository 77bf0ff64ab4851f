// A throw-away certificate authority (RFC 5280) for the sandbox's hosts. Its key never leaves this process.
import { generateKeyPairSync, type KeyObject, randomBytes, sign, X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";

const DAY_MS = 86_400_000;
const NAME = "Chirograph sandbox";

/** One DER value, of less than 64 KiB. */
function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const n = body.length;
  return Buffer.from([tag, ...(n < 128 ? [n] : n < 256 ? [0x81, n] : [0x82, n >> 8, n & 255]), ...body]);
}
const hex = (text: string) => Buffer.from(text, "hex");
const sequence = (...parts: Buffer[]) => der(0x30, ...parts);
const commonName = (name: string) =>
  sequence(der(0x31, sequence(der(0x06, hex("550403")), der(0x0c, Buffer.from(name)))));
const utcTime = (ms: number) =>
  der(0x17, Buffer.from(`${new Date(ms).toISOString().replace(/\D/g, "").slice(2, 14)}Z`));
/** `id` is the last number of the extension's name, 2.5.29.id. */
const extension = (id: number, value: Buffer, isCritical = false) =>
  sequence(der(0x06, Buffer.from([0x55, 0x1d, id])), hex(isCritical ? "0101ff" : ""), der(0x04, value));

const VERSION_3 = der(0xa0, der(0x02, hex("02")));
const ECDSA_WITH_SHA256 = sequence(der(0x06, hex("2a8648ce3d040302")));
const IS_AN_AUTHORITY = extension(19, sequence(der(0x01, hex("ff"))), true);
const MAY_SIGN_CERTIFICATES = extension(15, der(0x03, hex("0204")), true);

export function createAuthority() {
  const newKeys = () => generateKeyPairSync("ec", { namedCurve: "P-256" });
  const [own, hosts, keyId] = [newKeys(), newKeys(), randomBytes(20)];
  const validity = sequence(utcTime(Date.now() - DAY_MS), utcTime(Date.now() + 30 * DAY_MS));
  const certify = (subject: string, publicKey: KeyObject, ...extensions: Buffer[]) => {
    const serial = der(0x02, hex("01"), randomBytes(8));
    const key = publicKey.export({ type: "spki", format: "der" });
    const signed = sequence(
      VERSION_3,
      serial,
      ECDSA_WITH_SHA256,
      commonName(NAME),
      validity,
      commonName(subject),
      key,
      der(0xa3, sequence(...extensions)),
    );
    const signature = der(0x03, hex("00"), sign("sha256", signed, own.privateKey));
    return new X509Certificate(sequence(signed, ECDSA_WITH_SHA256, signature)).toString();
  };
  const subjectKeyId = extension(14, der(0x04, keyId));
  const authorityKeyId = extension(35, sequence(der(0x80, keyId)));
  return {
    /** PEM, for NODE_EXTRA_CA_CERTS. */
    certificate: certify(NAME, own.publicKey, IS_AN_AUTHORITY, MAY_SIGN_CERTIFICATES, subjectKeyId),
    contextFor(host: string) {
      const alternativeName = extension(17, sequence(der(0x82, Buffer.from(host))));
      const cert = certify("Sandbox host", hosts.publicKey, alternativeName, authorityKeyId);
      return createSecureContext({ key: hosts.privateKey.export({ type: "pkcs8", format: "pem" }), cert });
    },
  };
}
