//! `#[derive(Trace)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Fields, LitStr};

pub(crate) fn expand_trace(input: DeriveInput) -> syn::Result<TokenStream> {
    let arms = match &input.data {
        Data::Struct(data) => vec![expand_match_arm(quote!(Self), &data.fields)?],
        Data::Enum(data) => (data.variants.iter())
            .map(|syn::Variant { ident, fields, .. }| expand_match_arm(quote!(Self::#ident), fields))
            .collect::<syn::Result<_>>()?,
        Data::Union(_) => return Err(Error::new(input.ident.span(), "Trace cannot be derived for a union")),
    };
    let (name, (impl_generics, type_generics, where_clause)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #impl_generics ::propfan_vm::Trace for #name #type_generics #where_clause {
            #[inline]
            fn trace(&self, marker: &mut ::propfan_vm::Marker) {
                use ::propfan_vm::derive_support::{FieldRef, TraceSendField as _};
                match self { #(#arms)* }
            }
        }
    })
}

/// Expands to the match arm that binds and traces the `fields` of the struct or variant at `path`.
fn expand_match_arm(path: TokenStream, fields: &Fields) -> syn::Result<TokenStream> {
    let (mut bindings, mut statements) = (Vec::new(), Vec::new());
    for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        if !is_untraced(field)? {
            let binding = format_ident!("field_{index}");
            bindings.push(quote!(#member: #binding));
            // The span makes a compile error point at the field's type.
            let call = quote_spanned!(field.ty.span()=> trace_field);
            statements.push(quote!(FieldRef(#binding).#call(marker);));
        }
    }
    Ok(quote!(#path { #(#bindings,)* .. } => { #(#statements)* }))
}

/// Whether `field` has `#[unsafe_untraced("reason")]`. The attribute is an error without its reason.
fn is_untraced(field: &Field) -> syn::Result<bool> {
    let attribute = field.attrs.iter().find(|attribute| attribute.path().is_ident("unsafe_untraced"));
    Ok(attribute.map(|attribute| attribute.parse_args::<LitStr>()).transpose()?.is_some())
}
