// Enough of <iosfwd> for Thrust to declare its operators << and >>, which no kernel can call.
#ifndef __KILN_STREAMS_H
#define __KILN_STREAMS_H

namespace std {
template <class Letter, class Traits>
class basic_ostream;
template <class Letter, class Traits>
class basic_istream;
}  // namespace std

#endif
