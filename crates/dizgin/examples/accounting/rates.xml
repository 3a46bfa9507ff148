<?xml version="1.0" encoding="UTF-8"?>
<?xml-stylesheet type="text/xsl" href="isokur.xsl"?>
<!-- The shape of the central bank's bulletin. The rates are invented. -->
<Tarih_Date Tarih="30.10.2026" Date="10/30/2026" Bulten_No="2026/204">
  <Currency CrossOrder="0" Kod="USD" CurrencyCode="USD">
    <Unit>1</Unit>
    <Isim>ABD DOLARI</Isim>
    <CurrencyName>US DOLLAR</CurrencyName>
    <ForexBuying>48.2150</ForexBuying>
    <ForexSelling>48.3020</ForexSelling>
    <BanknoteBuying/>
    <BanknoteSelling/>
    <CrossRateUSD/>
    <CrossRateOther/>
  </Currency>
  <Currency CrossOrder="1" Kod="EUR" CurrencyCode="EUR">
    <Unit>1</Unit>
    <Isim>EURO</Isim>
    <CurrencyName>EURO</CurrencyName>
    <ForexBuying>55.4400</ForexBuying>
    <ForexSelling>55.5400</ForexSelling>
    <BanknoteBuying/>
    <BanknoteSelling/>
    <CrossRateUSD/>
    <CrossRateOther>1.1498</CrossRateOther>
  </Currency>
  <Currency CrossOrder="2" Kod="GBP" CurrencyCode="GBP">
    <Unit>1</Unit>
    <Isim>İNGİLİZ STERLİNİ</Isim>
    <CurrencyName>POUND STERLING</CurrencyName>
    <ForexBuying>63.7100</ForexBuying>
    <ForexSelling>64.0400</ForexSelling>
    <BanknoteBuying/>
    <BanknoteSelling/>
    <CrossRateUSD/>
    <CrossRateOther>1.3236</CrossRateOther>
  </Currency>
  <Currency CrossOrder="3" Kod="SAR" CurrencyCode="SAR">
    <Unit>1</Unit>
    <Isim>SUUDİ ARABİSTAN RİYALİ</Isim>
    <CurrencyName>SAUDI RIYAL</CurrencyName>
    <ForexBuying>12.8500</ForexBuying>
    <ForexSelling>12.8730</ForexSelling>
    <BanknoteBuying/>
    <BanknoteSelling/>
    <CrossRateUSD/>
    <CrossRateOther/>
  </Currency>
  <Currency CrossOrder="4" Kod="JPY" CurrencyCode="JPY">
    <Unit>100</Unit>
    <Isim>JAPON YENİ</Isim>
    <CurrencyName>JAPANESE YEN</CurrencyName>
    <ForexBuying>31.6200</ForexBuying>
    <ForexSelling>31.8300</ForexSelling>
    <BanknoteBuying/>
    <BanknoteSelling/>
    <CrossRateUSD/>
    <CrossRateOther/>
  </Currency>
</Tarih_Date>
